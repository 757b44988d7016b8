/* A thread writes each window, since a busy disk can hold a write up for long. A `pybpf push` of
 * our own sends it, so that neither a server nor a backlog costs the profiler time or memory. */
#include "cli/archiver.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"

struct archiver {
    const struct store *store;
    const struct options *options;
    pthread_t writer;
    bool is_writing;
    /* These are the writer's while it runs. */
    struct profile *window;
    pid_t pusher;
    bool failed;
};

struct archiver *archiver_create(const struct store *store, const struct options *options)
{
    struct archiver *archiver = xcalloc(1, sizeof(*archiver));
    archiver->store = store;
    archiver->options = options;
    return archiver;
}

static void note_failure(struct archiver *archiver, const struct error *err)
{
    log_error(err);
    archiver->failed = true;
}

/* Pruning follows even a failed write, as it may be what frees the disk. */
static void keep(struct archiver *archiver, const struct profile *window)
{
    struct error err;
    bool has_news = profile_ticks(window) || losses_lost(&profile_info(window)->losses);
    if (has_news && !store_add(archiver->store, window, &err))
        note_failure(archiver, &err);
    if (!store_prune(archiver->store, &archiver->options->store.retention, clock_unix(), &err))
        note_failure(archiver, &err);
}

static int spawn_self(pid_t *pid, const char **argv)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawn(pid, "/proc/self/exe", NULL, &attributes, (char *const *)argv, environ);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static void start_push(struct archiver *archiver)
{
    const struct options *options = archiver->options;
    if (archiver->pusher && waitpid(archiver->pusher, NULL, WNOHANG) == 0)
        return; /* the next one will take this window along */

    AUTO_FREE char *timeout = xasprintf("--timeout=%.9f", (double)options->store.timeout / SECOND);
    AUTO_FREE char *credentials =
        xasprintf("--credentials=%s", options->selection.credentials ?: "");
    const char *argv[9] = {"pybpf", "push", options->verbosity ? "--verbose" : "--quiet"};
    size_t count = 3;
    if (options->store.timeout)
        argv[count++] = timeout;
    if (options->selection.credentials)
        argv[count++] = credentials;
    argv[count++] = "--";
    argv[count++] = options->store.path;
    argv[count++] = options->store.push;

    archiver->pusher = 0;
    int code = spawn_self(&archiver->pusher, argv);
    if (code)
        log_warning("cannot start a push: %s", strerror(code));
}

static void *write_window(void *context)
{
    struct archiver *archiver = context;
    keep(archiver, archiver->window);
    profile_destroy(TAKE(archiver->window));
    malloc_trim(0); /* or the heap stays as large as it was in the busiest window */
    if (archiver->options->store.push)
        start_push(archiver);
    return NULL;
}

static void wait_for_writer(struct archiver *archiver)
{
    if (archiver->is_writing)
        pthread_join(archiver->writer, NULL);
    archiver->is_writing = false;
}

void archiver_submit(struct archiver *archiver, struct profile *window)
{
    wait_for_writer(archiver);
    archiver->window = window;
    archiver->is_writing = pthread_create(&archiver->writer, NULL, write_window, archiver) == 0;
    if (!archiver->is_writing)
        write_window(archiver);
}

bool archiver_finish(struct archiver *archiver, const struct profile *window)
{
    wait_for_writer(archiver);
    keep(archiver, window);
    return !archiver->failed;
}

void archiver_wait_for_push(struct archiver *archiver)
{
    if (archiver->pusher)
        TEMP_FAILURE_RETRY(waitpid(archiver->pusher, NULL, 0));
    archiver->pusher = 0;
}

void archiver_destroy(struct archiver *archiver)
{
    if (archiver)
        wait_for_writer(archiver);
    free(archiver);
}
