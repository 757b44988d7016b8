#include "run/session.h"

#include <poll.h>
#include <sys/signalfd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "run/death_notices.h"
#include "run/status.h"
#include "run/summary.h"
#include "sampler/program_name.h"

/* Between SIGTERM and SIGKILL, for --kill. */
#define KILL_GRACE (3 * SECOND)
/* For a command that has begun to exit to give its status. */
#define EXIT_GRACE SECOND
/* A command that lasts longer has been examined, however busy the host. */
#define BRIEF_COMMAND (2 * SECOND)

struct session {
    const struct session_config *config;
    struct sampler *sampler;
    struct death_notices notices;
    struct launch launch;
    pid_t command; /* stays when that has been reaped */
    bool launched;
    bool kills;
    int signals;
    uint64_t start, end;
    bool interrupted;
    bool has_request;
    bool targets_ended;
};

sigset_t ending_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) || hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(&signals, SIGHUP);
    return signals;
}

/* SIGPIPE is blocked too, so that a closed pipe is an error like any other. */
static int catch_signals(sigset_t *before)
{
    sigset_t set = ending_signals();
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGUSR2);
    sigaddset(&set, SIGCHLD);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, before);
    signal(SIGCHLD, SIG_DFL);
    return fd;
}

static struct sampler *create_sampler(struct session *session, struct profile *tables,
                                      const struct sink *sinks, struct error *err)
{
    const struct session_config *config = session->config;
    AUTO_ARRAY struct sink *all = NULL;
    for (; sinks->context; sinks++)
        array_push(all, *sinks);
    session->notices.tables = tables;
    if (!config->shows_incidents)
        array_push(all, death_notices_sink(&session->notices));
    array_push(all, (struct sink){0});
    struct target_spec targets = config->targets;
    targets.launched = session->command = session->launch.pid;
    return sampler_create(&targets, &config->sampling, tables, all, err);
}

struct session *session_start(const struct session_config *config, struct job_streams streams,
                              struct profile *tables, const struct sink *sinks, struct error *err)
{
    AUTO(session_destroyp) struct session *session = xcalloc(1, sizeof(*session));
    sigset_t mask;
    session->config = config;
    session->kills = config->kill;
    session->launch = NO_LAUNCH;
    session->signals = catch_signals(&mask);
    session->launched = array_length(config->launch.command);
    if (session->launched &&
        !launch_prepare(&session->launch, &config->launch, streams, &mask, err))
        return NULL;
    profile_set_max_memory(tables, config->max_memory);
    session->sampler = create_sampler(session, tables, sinks, err);
    if (!session->sampler)
        return NULL;
    session->start = sampler_start(session->sampler);
    session->end = config->duration == NEVER ? NEVER : session->start + config->duration;
    return !session->launched || launch_release(&session->launch, err) ? TAKE(session) : NULL;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    sampler_destroy(session->sampler);
    death_notices_deinit(&session->notices);
    launch_deinit(&session->launch);
    cleanup_close(&session->signals);
    free(session);
}

struct sampler *session_sampler(struct session *session)
{
    return session->sampler;
}

const char *session_title(const struct session *session)
{
    const char *title = sampler_status(session->sampler).targets->title ?: "";
    return target_spec_is_wide(&session->config->targets) ? "Python processes" : title;
}

/* What the terminal sends reaches our whole group, but a command such as `timeout` leaves that. */
static bool has_reached_command(const struct signalfd_siginfo *signal, pid_t command)
{
    return signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP &&
           getpgid(command) == getpgrp();
}

static void take_signals(struct session *session)
{
    struct signalfd_siginfo signal;
    while (read(session->signals, &signal, sizeof(signal)) == sizeof(signal)) {
        int number = (int)signal.ssi_signo;
        if (number == SIGCHLD)
            continue;
        if (number == SIGUSR2 && session->config->takes_requests) {
            session->has_request = true;
            continue;
        }
        if (session->launch.pid && !has_reached_command(&signal, session->launch.pid))
            kill(session->launch.pid, number);
        session->interrupted |= !session->launched || (number != SIGUSR1 && number != SIGUSR2);
    }
}

static int wait_until(struct pollfd *fds, size_t count, uint64_t deadline)
{
    uint64_t now = clock_now();
    struct timespec left = timespec_from(deadline - MIN(deadline, now));
    return ppoll(fds, count, deadline == NEVER ? NULL : &left, NULL);
}

enum session_event session_run(struct session *session, uint64_t deadline, int fd)
{
    for (;;) {
        struct pollfd fds[] = {{session->signals, POLLIN, 0},
                               {sampler_fd(session->sampler), POLLIN, 0},
                               {fd, POLLIN, 0}};
        uint64_t until = MIN(sampler_due(session->sampler), MIN(deadline, session->end));
        bool woken = wait_until(fds, COUNT_OF(fds), until) < 0;
        if (fds[0].revents)
            take_signals(session);
        sampler_work(session->sampler);
        uint64_t now = clock_now();
        if (session->interrupted)
            return SESSION_INTERRUPTED;
        if ((session->targets_ended = sampler_status(session->sampler).ended))
            return SESSION_ENDED;
        if (now >= session->end)
            return SESSION_EXPIRED;
        if (now >= deadline)
            return SESSION_DEADLINE;
        woken |= session->has_request;
        if (woken || fds[2].revents)
            return woken ? SESSION_WOKEN : SESSION_READABLE;
    }
}

bool session_take_request(struct session *session)
{
    bool had_request = session->has_request;
    session->has_request = false;
    return had_request;
}

bool session_was_interrupted(const struct session *session)
{
    return session->interrupted;
}

static bool await_command(struct session *session, uint64_t deadline)
{
    while (!launch_reap(&session->launch) && clock_now() < deadline) {
        wait_until(&(struct pollfd){session->signals, POLLIN, 0}, 1, deadline);
        take_signals(session);
    }
    return !session->launch.pid;
}

/* Of one that died before any Python was found in it, or that ran none, only we know. */
static void tell_of_killed_command(const struct session *session)
{
    int signal = session->launch.signal;
    if (signal && signal != SIGINT && !session->interrupted &&
        !death_notices_have_told_of(&session->notices, session->command))
        log_info("%s was killed by %s", session->config->launch.command[0],
                 signal_name(signal).text);
}

static void tell_of_endings(struct session *session, uint64_t now)
{
    const struct session_config *config = session->config;
    death_notices_finish(&session->notices);
    if (!config->shows_incidents)
        tell_of_killed_command(session);
    if (!sampler_status(session->sampler).targets->seen)
        return;
    if (session->targets_ended && config->duration != NEVER && now < session->end)
        log_info("the target ended after %.1f of the %.10g seconds",
                 (double)(now - session->start) / SECOND, (double)config->duration / SECOND);
    array_each(pid, config->targets.pids)
        if (!session->targets_ended && !config->shows_incidents && !procfs_is_alive(*pid) &&
            !death_notices_have_told_of(&session->notices, *pid))
            log_info("process %d ended before the recording did", *pid);
}

/* A command is not held up, so it or a short -d can end before it is examined. */
static bool was_too_brief(const struct session *session, uint64_t now)
{
    return session->launched && now < session->start + BRIEF_COMMAND &&
           program_is_interpreter(session->config->launch.command[0]);
}

bool session_stop(struct session *session, struct error *err)
{
    const struct session_config *config = session->config;
    uint64_t now = clock_now();
    sampler_stop(session->sampler);
    if (session->targets_ended)
        await_command(session, clock_now() + EXIT_GRACE);
    launch_show_output(&session->launch);
    const struct targets_tally *targets = sampler_status(session->sampler).targets;
    if (!config->sampling.ignores_deaths)
        tell_of_endings(session, now);
    if (targets->seen || target_spec_is_wide(&config->targets) || !config->duration)
        return true;
    if (*targets->refusal.cause) {
        *err = targets->refusal;
        return false;
    }
    if (was_too_brief(session, now)) {
        log_warning("the recording ended before Python was found in %s, so it has no samples",
                    config->launch.command[0]);
        return true;
    }
    if (config->targets.subprocesses) {
        error_set(err, "no Python ran in the target or its subprocesses");
        return error_remedy(err, "check the target with 'pybpf ps'");
    }
    error_set(err, "%s is not Python, or the recording ended before that could be seen",
              session->launched ? config->launch.command[0] : "the target");
    return error_remedy(err, "if it starts Python as a child, add --subprocesses");
}

enum extent_kind session_extent(const struct session *session)
{
    if (!session->targets_ended)
        return EXTENT_SLICE;
    /* What a signal ended may be a server that was stopped, or a job that was cut short. */
    return session->launched && session->launch.status <= SIGNAL_STATUS_BASE ? EXTENT_RUN
                                                                             : EXTENT_UNKNOWN;
}

void session_log_summary(const struct session *session)
{
    struct sampler_status status = sampler_status(session->sampler);
    log_summary(&status);
}

/* Says whether it had to. */
static bool end_command(struct session *session)
{
    if (session->targets_ended || launch_reap(&session->launch))
        return false;
    kill(session->launch.pid, SIGTERM);
    if (!await_command(session, clock_now() + KILL_GRACE))
        kill(session->launch.pid, SIGKILL);
    return true;
}

void session_kill_at_finish(struct session *session)
{
    session->kills = true;
}

int session_finish(struct session *session, int status)
{
    const struct session_config *config = session->config;
    if (!session->launched)
        return status;
    /* The command may run on for long, and owes us nothing more. */
    sampler_destroy(TAKE(session->sampler));
    bool ended_by_us = session->kills && end_command(session);
    await_command(session, NEVER);
    launch_show_output(&session->launch);
    if (ended_by_us)
        log_info("ended %s, which was still running", config->launch.command[0]);
    int own_status = ended_by_us ? STATUS_OK : session->launch.status;
    return own_status && !config->ignores_command_status ? own_status : status;
}
