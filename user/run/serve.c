/* With a live target, this thread samples, and once a second hands a window over to the server's
 * thread, which alone keeps the past, reads source files and talks to browsers. Neither waits for
 * the other. */
#include "run/serve.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/util.h"
#include "run/explore.h"
#include "run/rotation.h"
#include "run/source_files.h"
#include "run/status.h"
#include "store/load.h"
#include "web/server.h"

#define UPDATE_INTERVAL SECOND
#define HISTORY_LIMITS ((struct window_limits){.windows = 600, .sums = 1000000, .bytes = 64 * MIB})

struct serving {
    struct web_server *server;
    /* Set by the sampling thread, and taken by the server's. */
    _Atomic(struct profile *) delivered;
    _Atomic(struct profile *) last;

    /* The server's, once it runs. */
    struct window_ring history;
    struct source_files files;
};

static void serving_deinit(struct serving *serving)
{
    web_server_destroy(serving->server);
    profile_destroy(serving->delivered);
    profile_destroy(serving->last);
    source_files_deinit(&serving->files);
    window_ring_deinit(&serving->history);
}

static void publish(struct serving *serving, const struct profile *window,
                    enum viewer_status status)
{
    source_files_read_live(&serving->files, window, 0);
    window_ring_append(&serving->history, window);
    struct viewer_data data = {
        .profile = serving->history.open,
        .windows = serving->history.closed,
        .status = status,
        .sources = serving->files.texts,
        .no_source = NO_SOURCE_READ,
    };
    web_server_publish(serving->server, data);
}

static void take_deliveries(void *context)
{
    struct serving *serving = context;
    /* In this order, so that nothing can be delivered after the last. */
    AUTO(profile_destroyp) struct profile *last = atomic_exchange(&serving->last, NULL);
    AUTO(profile_destroyp) struct profile *next = atomic_exchange(&serving->delivered, NULL);
    if (next)
        publish(serving, next, VIEWER_LIVE);
    if (last)
        publish(serving, last, VIEWER_ENDED);
}

static bool take_port(struct serving *serving, const union web_address *address, struct error *err)
{
    if (!web_address_is_loopback(address))
        log_warning("other hosts can connect, and nothing is encrypted; an SSH tunnel is safer");
    serving->server = web_server_create(address, take_deliveries, serving, err);
    return serving->server;
}

/* Blocks the signals that end serving, and gives them. */
static sigset_t hold_signals(void)
{
    sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static bool start_server(struct web_server *server, struct error *err)
{
    hold_signals();
    if (!web_server_start(server, err))
        return false;
    log_info("serving until Ctrl-C; open this in a browser:");
    puts(web_server_url(server));
    fflush(stdout);
    return true;
}

static void await_signal(void)
{
    sigset_t signals = hold_signals();
    sigwait(&signals, &(int){0});
}

static void deliver(struct serving *serving, struct profile *window, const struct session *session,
                    bool is_last)
{
    profile_edit_info(window)->title = profile_intern_string(window, session_title(session));
    atomic_store(is_last ? &serving->last : &serving->delivered, window);
    web_server_wake(serving->server);
}

int serve_live(const struct session_config *config, const union web_address *address)
{
    struct error err;
    AUTO(serving_deinit) struct serving serving = {0};
    AUTO(rotation_deinit) struct rotation rotation;
    window_ring_init(&serving.history, HISTORY_LIMITS);
    rotation_init(&rotation, UPDATE_INTERVAL, false);
    if (!take_port(&serving, address, &err) ||
        !rotation_start(&rotation, config, (struct job_streams){0},
                        SINKS(window_ring_sink(&rotation.ring)), &err) ||
        !start_server(serving.server, &err))
        return command_failed(&err);

    struct session *session = rotation.session;
    for (enum session_event event; !session_is_over(event = rotation_run(&rotation, NEVER, -1));)
        if (event == SESSION_DEADLINE && !serving.delivered)
            deliver(&serving, rotation_close(&rotation), session, false);
    if (!session_stop(session, &err))
        return session_finish(session, command_failed(&err));
    deliver(&serving, rotation_close(&rotation), session, true);
    session_log_summary(session);
    int status = session_finish(session, STATUS_OK);
    if (!session_was_interrupted(session))
        await_signal();
    return status;
}

static int serve_files(const char *const *sources, const struct selection *selection,
                       const union web_address *address)
{
    struct error err;
    AUTO(stored_deinit) struct stored stored = {0};
    AUTO(serving_deinit) struct serving serving = {0};
    if (!take_port(&serving, address, &err) || !stored_load(&stored, sources, selection, &err))
        return command_failed(&err);
    serving.history.closed = windows_cut(stored.profile, stored.coverage.windows, &err);
    if (!serving.history.closed)
        return command_failed(&err);
    struct viewer_data data = source_files_view_stored(&serving.files, stored.profile);
    data.windows = serving.history.closed;
    data.presence = &stored.coverage.presence;
    web_server_publish(serving.server, data);
    if (!start_server(serving.server, &err))
        return command_failed(&err);
    await_signal();
    return STATUS_OK;
}

static int serve_fleet(const char *const *sources, const struct selection *bounds,
                       const union web_address *address)
{
    struct error err;
    AUTO(explorer_deinit) struct explorer explorer;
    AUTO(serving_deinit) struct serving serving = {0};
    if (!explorer_init(&explorer, sources, bounds, &err) || !take_port(&serving, address, &err))
        return command_failed(&err);
    web_server_explore(serving.server, &explorer.handler);
    if (!start_server(serving.server, &err))
        return command_failed(&err);
    await_signal();
    return STATUS_OK;
}

int serve_stored(const char *const *sources, const struct selection *selection,
                 const union web_address *address)
{
    return (locations_are_fleet(sources) ? serve_fleet : serve_files)(sources, selection, address);
}
