/* What every sampling command shares: launching the target, signals, and the sampler's loop. */
#pragma once

#include "run/launch.h"
#include "sampler/sampler.h"

struct session_config {
    struct target_spec targets;
    struct sampler_options sampling;
    struct launch_config launch;
    uint64_t duration;   /* or NEVER */
    uint64_t max_memory; /* as profile_set_max_memory */
    bool kill;           /* end a launched command that outlasts the sampling */
    bool ignores_command_status;
    bool shows_incidents; /* the command does, so no death is told on standard error */
    bool takes_requests;  /* SIGUSR2 is for us, and ends nothing; see session_take_request */
};

/* SIGINT, SIGTERM, SIGQUIT, and SIGHUP unless it is ignored. */
sigset_t ending_signals(void);

struct session;

/* Launches the command, if there is one, and starts sampling, as sampler_create. From here on
 * SIGINT, SIGTERM, SIGHUP and SIGQUIT are blocked and reported by session_run. */
struct session *session_start(const struct session_config *config, struct job_streams streams,
                              struct profile *tables, const struct sink *sinks, struct error *err);
void session_destroy(struct session *session);
DEFINE_CLEANUP(struct session, session_destroy)

struct sampler *session_sampler(struct session *session);
/* Names the targets, without their arguments. */
const char *session_title(const struct session *session);

enum session_event {
    SESSION_DEADLINE, /* the caller's deadline has come */
    SESSION_READABLE, /* the caller's descriptor is readable */
    SESSION_WOKEN,    /* a handler of the caller's ran, such as for SIGWINCH */
    /* After these, call session_stop. */
    SESSION_EXPIRED,     /* -d has run out */
    SESSION_INTERRUPTED, /* by a signal */
    SESSION_ENDED,       /* the targets are gone */
};

static inline bool session_is_over(enum session_event event)
{
    return event >= SESSION_EXPIRED;
}

/* Samples until something happens; the profile is then up to date. `deadline` may be NEVER, and
 * `fd` -1. */
enum session_event session_run(struct session *session, uint64_t deadline, int fd);

/* Whether SIGUSR2 has come since the last call. session_run gives SESSION_WOKEN for it. */
bool session_take_request(struct session *session);
/* Whether a signal has asked us to end, also while session_finish waited. */
bool session_was_interrupted(const struct session *session);

/* Stops sampling and closes the profile. Shows the output that was held back, so leave the screen
 * first. Fails when a launched command, or the descendants of a process, ran no Python that could
 * be profiled. */
bool session_stop(struct session *session, struct error *err);
/* What the recording is so far, as a whole. */
enum extent_kind session_extent(const struct session *session);
/* Prints the closing line: sampler, samples kept, lost and cut, and our own CPU time. */
void session_log_summary(const struct session *session);
/* As if `kill` had been configured. */
void session_kill_at_finish(struct session *session);
/* Waits for a launched command, or ends it under `kill`. Gives the exit status: the
 * command's if that is a failure, else `status`. */
int session_finish(struct session *session, int status);
