/* Records window after window into a store. */
#include "run/record_store.h"

#include <signal.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "run/archiver.h"
#include "run/run_identity.h"
#include "run/session.h"
#include "run/status.h"
#include "store/store.h"

/* Windows end on a fixed grid, so that lateness does not add up. The last one is left to -d. */
static uint64_t end_of_window(const struct session_config *config, uint64_t every, uint64_t started)
{
    if (!every)
        return NEVER;
    uint64_t elapsed = ((clock_now() - started) / every + 1) * every;
    return elapsed < config->duration ? started + elapsed : NEVER;
}

/* The windows of one recording. */
struct windows {
    struct profile *current;
    uint64_t series; /* its id, once there are several and the targets may end; else 0 */
    uint64_t stored;
    bool follows_others; /* the store held windows before */
};

static void add_sample(void *current, const struct sample *sample)
{
    profile_add(*(struct profile **)current, sample);
}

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
                          struct archiver *archiver, const struct session_config *config)
{
    struct profile_info *info = profile_edit_info(window);
    if (!windows->series && !target_spec_is_wide(&config->targets))
        windows->series = info->start_unix;
    info->extent.kind = array_length(config->launch.command) ? EXTENT_UNKNOWN : EXTENT_SLICE;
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
                                         const struct session_config *config, uint64_t every,
                                         struct windows *windows)
{
    uint64_t started = clock_now();
    for (uint64_t end = end_of_window(config, every, started);;) {
        enum session_event event = session_run(session, end, -1);
        if (session_is_over(event))
            return event;
        if (event != SESSION_DEADLINE)
            continue;
        struct profile *finished = windows->current, *next = profile_create();
        sampler_switch_profile(session_sampler(session), next);
        windows->current = next;
        submit_middle(windows, finished, session, archiver, config);
        end = end_of_window(config, every, started);
    }
}

static int record_into(struct archiver *archiver, const struct session_config *config,
                       const struct store_config *store, bool *completed)
{
    struct error err;
    AUTO(windows_deinit)
    struct windows windows = {.current = profile_create(),
                              .follows_others = store_has_windows(store->path)};
    AUTO(session_destroyp)
    struct session *session =
        session_start(config, (struct job_streams){0}, windows.current,
                      SINKS({&windows.current, .add_sample = add_sample}), &err);
    if (!session)
        return command_failed(&err);
    *completed =
        sample_windows(session, archiver, config, store->every, &windows) != SESSION_INTERRUPTED;
    int status = session_stop(session, &err) ? STATUS_OK : command_failed(&err);
    submit_last(&windows, session, archiver);
    session_log_summary(session);
    return session_finish(session, status);
}

/* After a signal, what is unsent waits for the next run, as far as retention allows. */
static int record_and_push(struct archiver *archiver, const struct session_config *config,
                           const struct store_config *store)
{
    if (!archiver_make_room(archiver))
        return STATUS_FAILED;
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    bool completed = false;
    int status = record_into(archiver, config, store, &completed);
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
