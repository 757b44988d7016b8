/* Records window after window into a store. */
#include "run/record_store.h"

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "run/archiver.h"
#include "run/rotation.h"
#include "run/run_identity.h"
#include "run/status.h"
#include "store/store.h"

struct series {
    const struct session_config *config;
    struct rotation rotation;
    struct archiver *archiver;
    uint64_t id; /* once there are several windows and the targets may end; else 0 */
    uint64_t stored;
    bool follows_others; /* the store held windows before */
};

static bool store_has_windows(const char *path)
{
    struct error ignored;
    AUTO(store_close) struct store store = STORE_CLOSED;
    AUTO_ARRAY struct window_file *windows = NULL;
    return store_open(&store, path, &ignored) && store_list(&store, &windows, &ignored) && windows;
}

/* Once there are samples, the time for which Python is idle counts towards their rate. */
static bool is_worth_storing(const struct series *series, const struct profile *window)
{
    bool has_python = sampler_status(session_sampler(series->rotation.session)).processes;
    return profile_ticks(window) || losses_lost(&profile_info(window)->losses) ||
           (has_python && (series->stored || series->follows_others));
}

/* Until it ends, a launched command may be a job or a server. */
static void submit_middle(struct series *series, struct profile *window)
{
    struct profile_info *info = profile_edit_info(window);
    if (!series->id && !target_spec_is_wide(&series->config->targets))
        series->id = info->start_unix;
    info->extent.kind =
        array_length(series->config->launch.command) ? EXTENT_UNKNOWN : EXTENT_SLICE;
    info->extent.series = series->id;
    bool stores = is_worth_storing(series, window);
    series->stored += stores;
    archiver_submit(series->archiver, window, stores);
}

/* It speaks for its series, so it is stored even without samples. */
static void submit_last(const struct series *series, struct profile *window)
{
    profile_edit_info(window)->extent = (struct profile_extent){
        session_extent(series->rotation.session), series->id, series->id ? series->stored + 1 : 0};
    archiver_finish(series->archiver, window,
                    (series->id && series->stored) || is_worth_storing(series, window));
}

static int record_series(struct series *series, bool *completed)
{
    struct error err;
    struct rotation *rotation = &series->rotation;
    if (!rotation_start(rotation, series->config, (struct job_streams){0},
                        SINKS(window_ring_sink(&rotation->ring)), &err))
        return command_failed(&err);
    enum session_event event;
    while (!session_is_over(event = rotation_run(rotation, NEVER, -1)))
        if (event == SESSION_DEADLINE)
            submit_middle(series, rotation_close(rotation));
    *completed = event != SESSION_INTERRUPTED;
    int status = session_stop(rotation->session, &err) ? STATUS_OK : command_failed(&err);
    submit_last(series, rotation->ring.open);
    session_log_summary(rotation->session);
    return session_finish(rotation->session, status);
}

/* After a signal, what is unsent waits for the next run, as far as retention allows. */
static int record_and_push(struct archiver *archiver, const struct session_config *config,
                           const struct store_config *store)
{
    if (!archiver_make_room(archiver))
        return STATUS_FAILED;
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    struct series series = {config, .archiver = archiver,
                            .follows_others = store_has_windows(store->path)};
    rotation_init(&series.rotation, store->every, true);
    bool completed = false;
    int status = record_series(&series, &completed);
    rotation_deinit(&series.rotation);
    if (store->push && completed) {
        sigprocmask(SIG_SETMASK, &blocked, NULL); /* so that Ctrl-C ends a long push */
        archiver_push(archiver);
    } else if (store->push) {
        archiver_skip_push(archiver);
    }
    return status;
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
    struct archiver *archiver = archiver_create(writer, server, store);
    int status = record_and_push(archiver, config, store);
    return archiver_close(archiver) || status ? status : STATUS_FAILED;
}
