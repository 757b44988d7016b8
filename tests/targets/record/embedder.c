/* embedder LIBPYTHON CODE: takes many thread keys, works a little, and only then loads Python. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

/* More than the 32 that glibc keeps inside the thread's own descriptor. */
#define KEYS 40

int main(int argc, char **argv)
{
    pthread_key_t key;
    for (int i = 0; i < KEYS; i++) {
        if (pthread_key_create(&key, NULL) || pthread_setspecific(key, argv))
            return 1;
    }
    while (clock() < CLOCKS_PER_SEC / 20)
        ;
    void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    void (*initialize)(void) = dlsym(python, "Py_Initialize");
    int (*run)(const char *, void *) = dlsym(python, "PyRun_SimpleStringFlags");
    initialize();
    return run(argv[2], NULL) != 0;
}
