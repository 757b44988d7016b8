/* Records window after window into a store. */
#include "run/record_store.h"

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "cli/commands.h"
#include "cli/push.h"
#include "run/archiver.h"
#include "run/run_identity.h"
#include "run/session.h"
#include "store/store.h"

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

/* The windows of one recording. */
struct windows {
    struct profile *current;
    uint64_t series; /* its id, once there are several and the targets may end; else 0 */
    uint64_t stored;
    bool follows_others; /* the store held windows before */
};

static void windows_deinit(struct windows *windows)
{
    profile_destroy(windows->current);
}

static bool store_has_windows(const char *path)
{
    struct error ignored;
    AUTO(store_close) struct store store = STORE_CLOSED;
    AUTO_ARRAY struct window_file *windows = NULL;
    return store_open(&store, path, &ignored) && store_list(&store, &windows, &ignored) && windows;
}

/* Once there are samples, the time for which Python is idle counts towards their rate. */
static bool is_worth_storing(const struct windows *windows, const struct profile *window,
                             struct session *session)
{
    bool has_python = sampler_status(session_sampler(session)).processes;
    return profile_ticks(window) || losses_lost(&profile_info(window)->losses) ||
           (has_python && (windows->stored || windows->follows_others));
}

/* Until it ends, a launched command may be a job or a server. */
static void submit_middle(struct windows *windows, struct profile *window, struct session *session,
                          struct archiver *archiver, const struct options *options)
{
    struct profile_info *info = profile_edit_info(window);
    if (!windows->series && !target_spec_is_wide(&options->targets))
        windows->series = info->start_unix;
    info->extent.kind = array_length(options->words) ? EXTENT_UNKNOWN : EXTENT_SLICE;
    info->extent.series = windows->series;
    bool stores = is_worth_storing(windows, window, session);
    windows->stored += stores;
    archiver_submit(archiver, window, stores);
}

/* It speaks for its series, so it is stored even without samples. */
static void submit_last(const struct windows *windows, struct session *session,
                        struct archiver *archiver)
{
    profile_edit_info(windows->current)->extent = (struct profile_extent){
        session_extent(session), windows->series, windows->series ? windows->stored + 1 : 0};
    archiver_finish(archiver, windows->current,
                    (windows->series && windows->stored) ||
                        is_worth_storing(windows, windows->current, session));
}

/* The last window stays the current one. */
static enum session_event sample_windows(struct session *session, struct archiver *archiver,
                                         const struct options *options, struct windows *windows)
{
    uint64_t started = clock_now();
    for (uint64_t end = end_of_window(options, started);;) {
        enum session_event event = session_run(session, end, -1);
        if (session_is_over(event))
            return event;
        if (event != SESSION_DEADLINE)
            continue;
        struct profile *finished = windows->current;
        windows->current = profile_create();
        sampler_switch_profile(session_sampler(session), windows->current);
        submit_middle(windows, finished, session, archiver, options);
        end = end_of_window(options, started);
    }
}

static int record_into(struct archiver *archiver, const struct options *options, bool *completed)
{
    struct error err;
    AUTO(windows_deinit)
    struct windows windows = {.current = profile_create(),
                              .follows_others = store_has_windows(options->store.path)};
    AUTO(session_destroyp) struct session *session = session_start(options, windows.current, &err);
    if (!session)
        return command_failed(&err);
    *completed = sample_windows(session, archiver, options, &windows) != SESSION_INTERRUPTED;
    int status = session_stop(session, &err) ? STATUS_OK : command_failed(&err);
    submit_last(&windows, session, archiver);
    session_log_summary(session);
    return session_finish(session, status);
}

/* After a signal, what is unsent waits for the next run, as far as retention allows. */
static int record_and_push(struct archiver *archiver, const struct options *options)
{
    if (!archiver_make_room(archiver))
        return STATUS_FAILED;
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    bool completed = false;
    int status = record_into(archiver, options, &completed);
    if (options->store.push && completed) {
        sigprocmask(SIG_SETMASK, &blocked, NULL); /* so that Ctrl-C ends a long push */
        archiver_push(archiver);
    } else if (options->store.push) {
        archiver_skip_push(archiver);
    }
    return status;
}

int record_store_run(struct options *options)
{
    struct error err;
    if (!settle_options(options, &err))
        return command_misused(&err);
    AUTO(server_destroyp) struct server *server = NULL;
    if (options->store.push && !(server = push_server_create(options->store.push, options, &err)))
        return command_misused(&err);

    struct store_writer *writer =
        store_writer_create(options->store.path, run_identity_of(options, server), &err);
    if (!writer && err.code != EALREADY)
        return command_failed(&err);
    if (!writer) {
        log_info("%s, so this one steps aside", err.cause);
        return STATUS_OK;
    }
    struct archiver *archiver = archiver_create(writer, server, options);
    int status = record_and_push(archiver, options);
    return archiver_close(archiver) || status ? status : STATUS_FAILED;
}
