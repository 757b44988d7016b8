/* Threads that run no Python, and locks of the C library, for deadlocks.py. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long start_locker(pthread_mutex_t *first, pthread_mutex_t *second);
void init_mutex(pthread_mutex_t *mutex, int kind);
void contend(pthread_mutex_t *outer, pthread_mutex_t *inner, int rounds);

struct locker {
    pthread_mutex_t *first, *second;
    sem_t has_first;
    long tid;
};

static void *run_locker(void *argument)
{
    struct locker *locker = argument;
    pthread_mutex_t *second = locker->second;
    locker->tid = syscall(SYS_gettid);
    pthread_mutex_lock(locker->first);
    sem_post(&locker->has_first);
    if (second)
        pthread_mutex_lock(second);
    for (;;)
        pause();
    return NULL;
}

/* Gives the id of a new thread that has `first`, and goes on to `second` unless that is NULL. */
long start_locker(pthread_mutex_t *first, pthread_mutex_t *second)
{
    static struct locker locker;
    locker = (struct locker){.first = first, .second = second};
    sem_init(&locker.has_first, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, run_locker, &locker);
    sem_wait(&locker.has_first);
    return locker.tid;
}

/* `kind` is the first letter of plain, recursive, checked, adaptive, inheriting, tough or shared.
 */
void init_mutex(pthread_mutex_t *mutex, int kind)
{
    pthread_mutexattr_t how;
    pthread_mutexattr_init(&how);
    pthread_mutexattr_settype(&how, kind == 'r'   ? PTHREAD_MUTEX_RECURSIVE
                                    : kind == 'c' ? PTHREAD_MUTEX_ERRORCHECK
                                    : kind == 'a' ? PTHREAD_MUTEX_ADAPTIVE_NP
                                                  : PTHREAD_MUTEX_DEFAULT);
    pthread_mutexattr_setprotocol(&how, kind == 'i' ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
    pthread_mutexattr_setrobust(&how, kind == 't' ? PTHREAD_MUTEX_ROBUST : PTHREAD_MUTEX_STALLED);
    pthread_mutexattr_setpshared(&how, kind == 's');
    pthread_mutex_init(mutex, &how);
}

/* Takes two mutexes in one order, again and again. */
void contend(pthread_mutex_t *outer, pthread_mutex_t *inner, int rounds)
{
    for (int i = 0; i < rounds; i++) {
        pthread_mutex_lock(outer);
        pthread_mutex_lock(inner);
        usleep(20);
        pthread_mutex_unlock(inner);
        pthread_mutex_unlock(outer);
    }
}
