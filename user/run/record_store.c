/* A thread writes each window, since a busy disk can hold a write up for long. A `pybpf push` of
 * our own sends it, so that neither a server nor a backlog costs the profiler time or memory. */
#include "run/record_store.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "run/rotation.h"
#include "run/status.h"
#include "store/ledger.h"
#include "store/store.h"
#include "store/writer.h"

#define PUSH_CHECK_INTERVAL (20 * MILLISECOND)

struct side_job {
    pthread_t thread;
    bool needs_join;
};

struct archiver {
    const struct session_config *session;
    const struct store_config *config;
    const struct server *server; /* or NULL */
    struct side_job writing, pushing;

    /* The sampling thread's. */
    struct rotation rotation;
    uint64_t series; /* its id, once there are several windows and the targets may end; else 0 */
    uint64_t stored;
    bool follows_others; /* the store held windows before */

    /* The writing job's while it runs. It starts the other. */
    struct store_writer *writer;
    struct profile *window;
    bool stores_window;
    uint64_t latest; /* the start of the last window */

    uint64_t offered; /* `latest`, when the pushing job started */
    atomic_bool is_pushing, is_leaving;
    atomic_bool failed; /* a window is missing from the store, or was deleted undelivered */
};

static void job_wait(struct side_job *job)
{
    if (job->needs_join)
        pthread_join(job->thread, NULL);
    job->needs_join = false;
}

static bool job_start(struct side_job *job, void *(*run)(void *), struct archiver *archiver)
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

/* Unless `stores_window`, this only prunes. */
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
        clock_sleep(PUSH_CHECK_INTERVAL);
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

/* False if the store can take nothing, even after pruning. */
static bool make_room(struct archiver *archiver)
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

static bool store_has_windows(const char *path)
{
    struct error ignored;
    AUTO(store_close) struct store store = STORE_CLOSED;
    AUTO_ARRAY struct window_file *windows = NULL;
    return store_open(&store, path, &ignored) && store_list(&store, &windows, &ignored) && windows;
}

/* Once there are samples, the time for which Python is idle counts towards their rate. */
static bool is_worth_storing(const struct archiver *archiver, const struct profile *window)
{
    bool has_python = sampler_status(session_sampler(archiver->rotation.session)).processes;
    return profile_ticks(window) || losses_lost(&profile_info(window)->losses) ||
           !incident_log_is_empty(profile_incidents(window)) ||
           (has_python && (archiver->stored || archiver->follows_others));
}

/* Takes `window` over and returns at once, unless the one before it is still being written. */
static void submit(struct archiver *archiver, struct profile *window)
{
    struct profile_info *info = profile_edit_info(window);
    if (!archiver->series && !target_spec_is_wide(&archiver->session->targets))
        archiver->series = info->start_unix;
    /* Until it ends, a launched command may be a job or a server. */
    info->extent.kind =
        array_length(archiver->session->launch.command) ? EXTENT_UNKNOWN : EXTENT_SLICE;
    info->extent.series = archiver->series;
    sampler_read_rss(session_sampler(archiver->rotation.session), window);
    job_wait(&archiver->writing);
    archiver->window = window;
    archiver->stores_window = is_worth_storing(archiver, window);
    archiver->stored += archiver->stores_window;
    if (!job_start(&archiver->writing, write_window, archiver))
        write_window(archiver);
}

/* It speaks for its series, so it is stored even without samples. The store is then free for the
 * next run. */
static void keep_last(struct archiver *archiver, struct profile *window)
{
    profile_edit_info(window)->extent =
        (struct profile_extent){session_extent(archiver->rotation.session), archiver->series,
                                archiver->series ? archiver->stored + 1 : 0};
    job_wait(&archiver->writing);
    archiver->stores_window =
        (archiver->series && archiver->stored) || is_worth_storing(archiver, window);
    keep(archiver, window, true);
    store_writer_destroy(TAKE(archiver->writer));
}

static int record(struct archiver *archiver, bool *completed)
{
    struct error err;
    struct rotation *rotation = &archiver->rotation;
    if (!rotation_start(rotation, archiver->session, (struct job_streams){0},
                        SINKS(window_ring_sink(&rotation->ring)), &err))
        return command_failed(&err);
    enum session_event event;
    while (!session_is_over(event = rotation_run(rotation, NEVER, -1)))
        if (event == SESSION_DEADLINE)
            submit(archiver, rotation_close(rotation));
    *completed = event != SESSION_INTERRUPTED;
    sampler_read_rss(session_sampler(rotation->session), rotation->ring.open);
    int status = session_stop(rotation->session, &err) ? STATUS_OK : command_failed(&err);
    keep_last(archiver, rotation->ring.open);
    session_log_summary(rotation->session);
    return session_finish(rotation->session, status);
}

/* After a signal, what is unsent waits for the next run, as far as retention allows. */
static int record_and_push(struct archiver *archiver)
{
    const struct store_config *store = archiver->config;
    uint64_t began = archiver->latest = clock_unix();
    if (!make_room(archiver))
        return STATUS_FAILED;
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    archiver->follows_others = store_has_windows(store->path);
    rotation_init(&archiver->rotation, store->every, true);
    bool completed = false;
    int status = record(archiver, &completed);
    rotation_deinit(&archiver->rotation);
    if (store->push && completed) {
        sigprocmask(SIG_SETMASK, &blocked, NULL); /* so that Ctrl-C ends a long push */
        job_wait(&archiver->pushing);
        if (push_and_tell(store->path, archiver->server, true))
            archiver->failed = true;
        prune(archiver, archiver->latest, true);
    } else if (store->push) {
        /* Earlier runs' windows were spared for that push. A name has its start to the millisecond.
         */
        prune(archiver, began - MILLISECOND, true);
    }
    return status;
}

static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
    const uint64_t both[] = {hash, hash_bytes(data, size)};
    return hash_bytes(both, sizeof(both));
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, text ?: "", text ? strlen(text) + 1 : 0);
}

static uint64_t mix_texts(uint64_t hash, const char **texts)
{
    array_each(text, texts)
        hash = mix_text(hash, *text);
    return mix_text(hash, NULL);
}

static uint64_t mix_targets(uint64_t hash, const struct target_spec *targets)
{
    const bool switches[] = {targets->subprocesses, targets->all};
    hash = mix(hash, switches, sizeof(switches));
    array_each(pid, targets->pids)
        hash = mix(hash, pid, sizeof(*pid));
    return mix_text(mix_text(mix_text(hash, targets->cgroup), targets->container), targets->match);
}

/* All of the struct, which started zeroed, with its lists by their content. */
static uint64_t mix_sampling(uint64_t hash, const struct sampler_options *sampling)
{
    struct sampler_options plain;
    memcpy(&plain, sampling, sizeof(plain));
    plain.threads = plain.labels = plain.unwind.labels_from = NULL;
    plain.unwind.plan = NULL;
    hash = mix_texts(mix(hash, &plain, sizeof(plain)), sampling->threads);
    return mix_texts(mix_texts(hash, sampling->labels), sampling->unwind.labels_from);
}

/* The same words mean other processes on another host, in a container, or for another user. */
static uint64_t mix_viewpoint(uint64_t hash)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct stat namespace = {0};
    gethostname(host, sizeof(host) - 1);
    stat("/proc/self/ns/pid", &namespace);
    const uint64_t ids[] = {namespace.st_ino, geteuid()};
    return mix_text(mix(hash, ids, sizeof(ids)), host);
}

/* Tells a run that repeats another, as an overlapping cron line does, from one that differs. It has
 * only a hash, since options may hold secrets. `server` is that of --push, or NULL. */
static struct run_identity run_identity_of(const struct session_config *config, uint64_t every,
                                           const struct server *server)
{
    uint64_t hash = mix_sampling(mix_targets(0, &config->targets), &config->sampling);
    hash = mix_viewpoint(mix_text(hash, server ? ledger_name_of(&server->destination).text : ""));
    /* No other run launches this very command. */
    pid_t launcher = array_length(config->launch.command) ? getpid() : 0;
    return (struct run_identity){mix(hash, &launcher, sizeof(launcher)), config->duration,
                                 MIN(every ?: NEVER, config->duration)};
}

int record_store_run(const struct session_config *config, const struct store_config *store)
{
    struct error err;
    AUTO(server_destroyp) struct server *server = NULL;
    if (store->push && !(server = push_server_create(store, &err)))
        return command_misused(&err);

    struct store_writer *writer =
        store_writer_create(store->path, run_identity_of(config, store->every, server), &err);
    if (!writer && err.code != EALREADY)
        return command_failed(&err);
    if (!writer) {
        log_info("%s, so this one steps aside", err.cause);
        return STATUS_OK;
    }
    struct archiver archiver = {config, store, server, .writer = writer};
    int status = record_and_push(&archiver);
    archiver.is_leaving = true; /* a push that is running is left to itself */
    job_wait(&archiver.pushing);
    store_writer_destroy(archiver.writer);
    return archiver.failed && !status ? STATUS_FAILED : status;
}
