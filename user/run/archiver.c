/* A thread writes each window, since a busy disk can hold a write up for long. A `pybpf push` of
 * our own sends it, so that neither a server nor a backlog costs the profiler time or memory. */
#include "run/archiver.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "store/ledger.h"

#define PUSH_CHECK_INTERVAL (20 * MILLISECOND)

struct job {
    pthread_t thread;
    bool needs_join;
};

struct archiver {
    const struct server *server;
    const struct store_config *config;
    struct job writing, pushing;
    /* These are the writing job's while it runs. It starts the other. */
    struct store_writer *writer;
    struct profile *window;
    bool stores_window;
    uint64_t latest; /* the start of the last window */
    uint64_t began;

    uint64_t offered; /* `latest`, when the pushing job started */
    atomic_bool is_pushing, is_leaving, failed;
};

struct archiver *archiver_create(struct store_writer *writer, const struct server *server,
                                 const struct store_config *config)
{
    struct archiver *archiver = xcalloc(1, sizeof(*archiver));
    archiver->writer = writer;
    archiver->server = server;
    archiver->config = config;
    archiver->began = archiver->latest = clock_unix();
    return archiver;
}

static void job_wait(struct job *job)
{
    if (job->needs_join)
        pthread_join(job->thread, NULL);
    job->needs_join = false;
}

static bool job_start(struct job *job, void *(*run)(void *), struct archiver *archiver)
{
    job->needs_join = pthread_create(&job->thread, NULL, run, archiver) == 0;
    return job->needs_join;
}

static void prune(struct archiver *archiver, uint64_t latest, bool has_pushed)
{
    const struct store_config *store = archiver->config;
    struct pruning pruning = {store->retention,
                              archiver->server ? &archiver->server->destination : NULL, latest,
                              has_pushed};
    struct error err;
    if (retention_apply(store->path, &pruning, &err))
        return;
    log_error(&err);
    archiver->failed = true;
}

static void keep(struct archiver *archiver, const struct profile *window, bool is_last)
{
    struct error err;
    archiver->latest = profile_info(window)->start_unix;
    if (archiver->stores_window)
        store_writer_add(archiver->writer, window);
    bool stored = store_writer_flush(archiver->writer, &err);
    prune(archiver, archiver->latest, false);
    if (stored)
        return;
    if (store_writer_flush(archiver->writer, &err)) { /* pruning has freed the disk */
        prune(archiver, archiver->latest, false);
        return;
    }
    if (!store_writer_shed(archiver->writer, is_last, &err))
        archiver->failed = true;
    log_error(&err);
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

/* Gives 0 when it cannot. */
static pid_t spawn_push(const struct store_config *config)
{
    AUTO_FREE char *timeout = xasprintf("--timeout=%.9f", (double)config->timeout / SECOND);
    AUTO_FREE char *credentials = xasprintf("--credentials=%s", config->credentials ?: "");
    const char *argv[9] = {"pybpf", "push",
                           log_enabled(LOG_LEVEL_VERBOSE) ? "--verbose" : "--quiet"};
    size_t count = 3;
    if (config->timeout)
        argv[count++] = timeout;
    if (config->credentials)
        argv[count++] = credentials;
    argv[count++] = "--";
    argv[count++] = config->path;
    argv[count++] = config->push;

    pid_t pid;
    int code = spawn_self(&pid, argv);
    if (!code)
        return pid;
    struct error err;
    error_set_errno(&err, code, "cannot start a push");
    log_error(&err);
    return 0;
}

static void *push_and_prune(void *context)
{
    struct archiver *archiver = context;
    pid_t pusher = spawn_push(archiver->config);
    while (pusher && waitpid(pusher, NULL, WNOHANG) == 0) {
        if (archiver->is_leaving)
            return NULL;
        nanosleep(&(struct timespec){.tv_nsec = PUSH_CHECK_INTERVAL}, NULL);
    }
    prune(archiver, archiver->offered, true);
    archiver->is_pushing = false;
    return NULL;
}

static void start_push(struct archiver *archiver)
{
    if (archiver->is_pushing)
        return; /* the next one will take this window along */
    job_wait(&archiver->pushing);
    archiver->offered = archiver->latest;
    archiver->is_pushing = true;
    if (!job_start(&archiver->pushing, push_and_prune, archiver))
        push_and_prune(archiver);
}

static void *write_window(void *context)
{
    struct archiver *archiver = context;
    keep(archiver, archiver->window, false);
    profile_destroy(TAKE(archiver->window));
    malloc_trim(0); /* or the heap stays as large as it was in the busiest window */
    if (archiver->server)
        start_push(archiver);
    return NULL;
}

bool archiver_make_room(struct archiver *archiver)
{
    struct error err;
    if (archiver->server)
        ledger_prepare(archiver->config->path, &archiver->server->destination);
    if (store_writer_check_room(archiver->writer, &err))
        return true;
    prune(archiver, archiver->latest, false);
    if (archiver->server && !store_writer_check_room(archiver->writer, &err)) {
        /* Its errors are no failure of the run, as the push at the end may mend them. */
        push_and_tell(archiver->config->path, archiver->server, true);
        prune(archiver, archiver->latest, true);
    }
    if (store_writer_check_room(archiver->writer, &err))
        return true;
    log_error(&err);
    return false;
}

void archiver_submit(struct archiver *archiver, struct profile *window, bool stores)
{
    job_wait(&archiver->writing);
    archiver->stores_window = stores;
    archiver->window = window;
    if (!job_start(&archiver->writing, write_window, archiver))
        write_window(archiver);
}

void archiver_finish(struct archiver *archiver, const struct profile *window, bool stores)
{
    job_wait(&archiver->writing);
    archiver->stores_window = stores;
    keep(archiver, window, true);
    store_writer_destroy(TAKE(archiver->writer));
}

void archiver_push(struct archiver *archiver)
{
    job_wait(&archiver->pushing);
    if (push_and_tell(archiver->config->path, archiver->server, true))
        archiver->failed = true;
    prune(archiver, archiver->latest, true);
}

void archiver_skip_push(struct archiver *archiver)
{
    /* A window's name has its start only to the millisecond. */
    prune(archiver, archiver->began - MILLISECOND, true);
}

bool archiver_close(struct archiver *archiver)
{
    job_wait(&archiver->writing);
    archiver->is_leaving = true;
    job_wait(&archiver->pushing);
    bool failed = archiver->failed;
    store_writer_destroy(archiver->writer);
    free(archiver);
    return !failed;
}
