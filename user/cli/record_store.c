/* Records window after window into a store. */
#include "cli/record_store.h"

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/archiver.h"
#include "cli/commands.h"
#include "cli/push.h"
#include "cli/session.h"

#define DEFAULT_WINDOW (60 * SECOND)
#define SHORTEST_WINDOW (100 * MILLISECOND)

bool record_store_is_wanted(const struct options *options)
{
    const struct store_options *store = &options->store;
    return store->path || store->every || store->retention.age || store->retention.size ||
           store->push;
}

static bool settle_options(struct options *options, struct error *err)
{
    struct store_options *store = &options->store;
    if (!store->path) {
        error_set(err, "--every, --keep, --max-size and --push need a store");
        return error_remedy(err, "add --store DIR");
    }
    if (options->output || options->format) {
        error_set(err, "--store takes the place of -o and -f");
        return error_remedy(err, "write other formats from the store with `pybpf report`");
    }
    if (store->every && store->every < SHORTEST_WINDOW)
        return error_set(err, "--every must be at least 0.1s");
    if (!store->every && options->duration == NEVER)
        store->every = DEFAULT_WINDOW;
    options->sampling.keep_threads = options->sampling.thread_frames;
    uint64_t window = MIN(store->every ?: NEVER, options->duration);
    if (store->retention.age && store->retention.age <= window) {
        error_set(err, "--keep would delete each window as soon as it is written");
        return error_remedy(err, "keep them for longer, or shorten them with --every");
    }
    return true;
}

/* Windows end on a fixed grid, so that lateness does not add up. The last one is left to -d. */
static uint64_t end_of_window(const struct options *options, uint64_t started)
{
    uint64_t every = options->store.every;
    if (!every)
        return NEVER;
    uint64_t elapsed = ((clock_now() - started) / every + 1) * every;
    return elapsed < options->duration ? started + elapsed : NEVER;
}

/* Leaves the last window in `*window`. */
static enum session_event sample_windows(struct session *session, struct archiver *archiver,
                                         const struct options *options, struct profile **window)
{
    uint64_t started = clock_now();
    for (uint64_t end = end_of_window(options, started);;) {
        enum session_event event = session_run(session, end, -1);
        if (session_is_over(event))
            return event;
        if (event != SESSION_DEADLINE)
            continue;
        struct profile *finished = *window;
        *window = profile_create();
        sampler_switch_profile(session_sampler(session), *window);
        archiver_submit(archiver, finished);
        end = end_of_window(options, started);
    }
}

static int record_into(struct store *store, struct archiver *archiver,
                       const struct options *options, bool *completed)
{
    struct error err;
    AUTO(profile_destroyp) struct profile *window = profile_create();
    AUTO(session_destroyp) struct session *session = session_start(options, window, &err);
    if (!session)
        return command_failed(&err);
    *completed = sample_windows(session, archiver, options, &window) != SESSION_INTERRUPTED;
    int status = session_stop(session, &err) ? STATUS_OK : command_failed(&err);
    if (!archiver_finish(archiver, window))
        status = STATUS_FAILED;
    store_close(store); /* the next run need not wait for a launched command or a server */
    session_log_summary(session);
    return session_finish(session, status);
}

/* `server` may be NULL. After a signal, what is unsent waits for the next run. */
static int record_and_push(struct store *store, const struct server *server,
                           const struct options *options)
{
    AUTO(archiver_destroyp) struct archiver *archiver = archiver_create(store, options);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    bool completed = false;
    int status = record_into(store, archiver, options, &completed);
    if (!server || !completed)
        return status;

    sigprocmask(SIG_SETMASK, &blocked, NULL); /* so that Ctrl-C ends a long push */
    archiver_wait_for_push(archiver);
    int pushed = push_and_tell(options->store.path, server, true);
    return status ?: pushed;
}

static int step_aside(const struct options *options)
{
    struct error err;
    error_set(&err, "another pybpf is recording into %s", options->store.path);
    if (array_length(options->words)) /* a command that was never run is no success */
        return command_failed(&err);
    log_info("%s, so this one steps aside", err.cause);
    return STATUS_OK;
}

int record_store_run(struct options *options)
{
    struct error err;
    if (!settle_options(options, &err))
        return command_misused(&err);
    AUTO(server_destroyp) struct server *server = NULL;
    if (options->store.push && !(server = push_server_create(options->store.push, options, &err)))
        return command_misused(&err);

    AUTO(store_close) struct store store;
    if (store_open_to_record(&store, options->store.path, &err))
        return record_and_push(&store, server, options);
    return err.code == EWOULDBLOCK ? step_aside(options) : command_failed(&err);
}
