#include "sampler/poll_deaths.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/log.h"
#include "proc/exit_status.h"
#include "proc/procfs.h"
#include "proc/resident.h"
#include "profile/names.h"
#include "sampler/ending.h"

#define RSS_INTERVAL SECOND

struct mortal {
    struct exit_witness witness;
    struct oom_counter *oom; /* or NULL */
    bool is_fork;
    uint64_t rss, rss_time; /* as last seen; kept only with `oom` */
};

void poll_deaths_deinit(struct poll_deaths *deaths)
{
    map_free(&deaths->mortals);
    oom_kills_deinit(&deaths->oom_kills);
}

static void note_rss(struct mortal *mortal, uint64_t now)
{
    bool is_due = mortal->oom && (!mortal->rss || now >= mortal->rss_time + RSS_INTERVAL);
    uint64_t rss = is_due ? resident_now(mortal->witness.pid) : 0;
    if (!rss)
        return;
    mortal->rss = rss;
    mortal->rss_time = now;
}

void poll_deaths_on_found(struct poll_deaths *deaths, pid_t pid)
{
    struct task_stat stat;
    if (deaths->recorder->options->ignores_deaths || !procfs_stat(pid, &stat))
        return;
    struct mortal mortal = {exit_witness_open(pid, stat.birth),
                            oom_kills_hold(&deaths->oom_kills, pid), .is_fork = stat.is_plain_fork};
    note_rss(&mortal, clock_now());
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

void poll_deaths_age(struct poll_deaths *deaths, uint64_t now)
{
    oom_kills_age(&deaths->oom_kills, now);
    for (size_t i = 0; i < map_length(&deaths->mortals); i++)
        note_rss(map_pointer_at(&deaths->mortals, i), now);
}

/* A new string. The RSS at death is gone before polling hears of it, and may be far greater. */
static char *with_last_rss(const char *missing, const struct mortal *mortal, uint64_t now)
{
    if (!mortal->rss)
        return xstrdup(missing);
    return xasprintf("%s; its RSS was %s, %s before", missing, spell_bytes(mortal->rss).text,
                     spell_seconds(now - MIN(now, mortal->rss_time)).text);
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
        AUTO_FREE char *missing = with_last_rss(
            "the OOM killer struck in its cgroup just then; without BPF no more is known", mortal,
            now);
        report(deaths->recorder, process, (struct death){.exit_code = NO_EXIT_CODE}, missing, now);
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
    if (!ending_is_incident(&ending) || (ending.signal == SIGTERM && info->parent))
        return;
    const char *missing = describe_missing(&ending, mortal);
    AUTO_FREE char *more = ending.is_oom ? with_last_rss(missing, mortal, now) : NULL;
    report(deaths->recorder, process, ending_as_death(&ending), more ?: missing, now);
}
