#include "sampler/poll_deaths.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/log.h"
#include "proc/exit_status.h"
#include "proc/procfs.h"
#include "sampler/ending.h"

struct mortal {
    struct exit_witness witness;
    struct oom_counter *oom; /* or NULL */
    bool is_fork;
};

void poll_deaths_deinit(struct poll_deaths *deaths)
{
    map_free(&deaths->mortals);
    oom_kills_deinit(&deaths->oom_kills);
}

void poll_deaths_on_found(struct poll_deaths *deaths, pid_t pid)
{
    struct task_stat stat;
    if (deaths->recorder->options->ignores_deaths || !procfs_stat(pid, &stat))
        return;
    struct mortal mortal = {exit_witness_open(pid, stat.birth),
                            oom_kills_hold(&deaths->oom_kills, pid), stat.is_plain_fork};
    map_put_pointer(&deaths->mortals, pid, xmemdup(&mortal, sizeof(mortal)));
}

void poll_deaths_on_lost(struct poll_deaths *deaths, pid_t pid)
{
    AUTO_FREE struct mortal *mortal = map_get_pointer(&deaths->mortals, pid);
    if (!mortal)
        return;
    map_remove(&deaths->mortals, pid);
    exit_witness_close(&mortal->witness);
    oom_kills_release(&deaths->oom_kills, mortal->oom);
}

static void report(struct recorder *recorder, struct process *process, struct death death,
                   const char *missing, uint64_t now)
{
    struct incident incident = recorder_begin_incident(recorder, INCIDENT_DEATH, process, now);
    incident.death = death;
    incident.death.missing = profile_intern_string(recorder->profile, missing);
    recorder_report(recorder, &incident);
}

static void on_unknown_end(struct poll_deaths *deaths, struct process *process,
                           const struct mortal *mortal, uint64_t now)
{
    if (oom_counter_claim(mortal->oom)) {
        report(deaths->recorder, process, (struct death){.exit_code = NO_EXIT_CODE},
               "the OOM killer struck in its cgroup just then; without BPF no more is known", now);
        return;
    }
    array_each(named, deaths->spec->pids)
        if (*named == mortal->witness.pid)
            log_info("process %d has ended; before Linux 6.15, only BPF can tell how", *named);
}

static const char *describe_missing(const struct ending *ending, const struct mortal *mortal)
{
    if (ending->is_oom)
        return "without BPF there are no stacks, and the OOM killer is inferred from its cgroup";
    if (ending->signal == SIGKILL && !mortal->oom)
        return "without BPF there are no stacks and no sender, which may be the OOM killer";
    return ending->signal ? "without BPF there are no stacks and no sender"
                          : "without BPF there are no stacks, and a handled signal goes unseen";
}

void poll_deaths_on_exit(struct poll_deaths *deaths, struct process *process, uint64_t now)
{
    const struct process_info *info = process_info(process);
    const struct mortal *mortal = map_get_pointer(&deaths->mortals, info->pid);
    if (!mortal)
        return;
    struct ending ending = {.is_fork = mortal->is_fork,
                            .age = clock_read(CLOCK_BOOTTIME) - mortal->witness.birth};
    if (!exit_witness_status(&mortal->witness, &ending.status)) {
        on_unknown_end(deaths, process, mortal, now);
        return;
    }
    ending.signal = WIFSIGNALED(ending.status) ? WTERMSIG(ending.status) : 0;
    ending.is_oom = ending.signal == SIGKILL && oom_counter_claim(mortal->oom);
    /* With no stack and no sender, a pool's way of ending its workers looks like any other. */
    if (ending_is_incident(&ending) && !(ending.signal == SIGTERM && info->parent))
        report(deaths->recorder, process, ending_as_death(&ending),
               describe_missing(&ending, mortal), now);
}
