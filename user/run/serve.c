/* `serve TARGET`. This thread samples, and once a second hands its profile over to the server's
 * thread, which alone merges, reads source files and talks to browsers. Neither waits for the
 * other.
 */
#include "run/serve.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/util.h"
#include "run/source_files.h"
#include "run/status.h"
#include "web/history.h"
#include "web/routes.h"

#define UPDATE_INTERVAL SECOND
/* How large a profile may grow while the server has yet to take the one before. */
#define MOST_WAITING_BYTES (64 * MIB)
#define HISTORY_LIMITS                                                                             \
    ((struct history_limits){.slices = 600, .samples = 1000000, .table_bytes = 64 * MIB})

struct live {
    /* Set by the sampling thread, and taken by the server's. */
    _Atomic(struct profile *) delivered;
    _Atomic(struct profile *) last;

    /* The sampling thread's: ticks of profiles that could not be delivered, yet to be reported. */
    uint64_t dropped;

    /* The server's. */
    struct history history;
    struct source_files files;
    struct site site;
};

static void add_sample(void *current, const struct sample *sample)
{
    profile_add(*(struct profile **)current, sample);
}

static void live_deinit(struct live *live)
{
    profile_destroy(live->delivered);
    profile_destroy(live->last);
    site_deinit(&live->site);
    source_files_deinit(&live->files);
    history_deinit(&live->history);
}

static void publish(struct live *live, const struct profile *next, enum viewer_status status)
{
    source_files_read_live(&live->files, next, 0);
    history_append(&live->history, next);
    site_publish(
        &live->site,
        (struct viewer_data){
            .profile = live->history.profile,
            .slices = live->history.slices,
            .status = status,
            .sources = live->files.texts,
            .no_source = "No text: this is not a Python file that the process's own user can read.",
        });
}

static void take_deliveries(void *context)
{
    struct live *live = context;
    /* In this order, so that nothing can be delivered after the last. */
    AUTO(profile_destroyp) struct profile *last = atomic_exchange(&live->last, NULL);
    AUTO(profile_destroyp) struct profile *next = atomic_exchange(&live->delivered, NULL);
    if (next)
        publish(live, next, VIEWER_LIVE);
    if (last)
        publish(live, last, VIEWER_ENDED);
}

static int answer(void *context, const struct web_exchange *exchange)
{
    struct live *live = context;
    return site_answer(&live->site, exchange);
}

static void set_title(struct profile *profile, const struct session *session)
{
    profile_edit_info(profile)->title = profile_intern_string(profile, session_title(session));
}

/* Gives the profile to go on in. */
static struct profile *deliver(struct live *live, struct sampler *sampler, struct profile *profile)
{
    bool is_busy = live->delivered != NULL;
    if (is_busy && profile_bytes(profile) < MOST_WAITING_BYTES)
        return profile;
    struct profile *next = profile_create();
    sampler_switch_profile(sampler, next);
    if (is_busy) {
        live->dropped += profile_ticks(profile) + losses_lost(&profile_info(profile)->losses);
        profile_destroy(profile);
    } else {
        profile_edit_info(profile)->losses.overrun += live->dropped;
        live->dropped = 0;
        live->delivered = profile;
    }
    return next;
}

/* Blocks the signals that end serving, and gives them. */
static sigset_t hold_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

bool serve_start(struct web_server *server, struct error *err)
{
    hold_signals();
    if (!web_server_start(server, err))
        return false;
    log_info("serving until Ctrl-C; open this in a browser:");
    puts(web_server_url(server));
    fflush(stdout);
    return true;
}

void serve_until_signal(void)
{
    sigset_t signals = hold_signals();
    int received;
    sigwait(&signals, &received);
}

int serve_live(const struct session_config *config, const union web_address *address)
{
    struct error err;
    AUTO(live_deinit) struct live live = {.delivered = NULL};
    history_init(&live.history, HISTORY_LIMITS);
    struct web_handler handler = {&live, answer, take_deliveries};
    AUTO(web_server_destroyp) struct web_server *server = web_server_create(address, handler, &err);
    if (!server)
        return command_failed(&err);
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    AUTO(session_destroyp)
    struct session *session = session_start(config, (struct job_streams){0}, profile,
                                            SINKS({&profile, .add_sample = add_sample}), &err);
    if (!session || !serve_start(server, &err))
        return command_failed(&err);

    while (!session_is_over(session_run(session, clock_now() + UPDATE_INTERVAL, -1))) {
        set_title(profile, session);
        profile = deliver(&live, session_sampler(session), profile);
        web_server_wake(server);
    }
    if (!session_stop(session, &err))
        return session_finish(session, command_failed(&err));
    set_title(profile, session);
    live.last = TAKE(profile);
    web_server_wake(server);
    session_log_summary(session);
    int status = session_finish(session, STATUS_OK);
    if (!session_was_interrupted(session))
        serve_until_signal();
    return status;
}
