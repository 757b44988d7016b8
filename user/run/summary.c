#include "run/summary.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"

#define LARGE_SYSTEM_SHARE 0.3
/* Starting and ending any process is mostly system time. */
#define CPU_TIME_WORTH_TELLING (250 * MILLISECOND)
#define TICKS_WORTH_TELLING 25
#define CHILDREN_TIME_WORTH_TELLING (100 * MILLISECOND)
#define CHILDREN_SHARE_WORTH_TELLING 0.1

struct part {
    uint64_t ticks;
    const char *text;
};

/* As "12 lost (8 mid-change, 4 overrun)". */
static void put_parts(FILE *out, const char *what, const struct part *parts, size_t count)
{
    uint64_t sum = 0, put = 0;
    for (size_t i = 0; i < count; i++)
        sum += parts[i].ticks;
    fprintf(out, "%" PRIu64 " %s", sum, what);
    for (size_t i = 0; i < count; i++)
        if (parts[i].ticks)
            fprintf(out, "%s%" PRIu64 " %s", put++ ? ", " : " (", parts[i].ticks, parts[i].text);
    fputs(put ? ")" : "", out);
}

static void put_omissions(FILE *out, const struct shortfall *shortfall)
{
    if (!shortfall_left_out(shortfall))
        return;
    struct part parts[OMISSION_COUNT] = {0};
    for (int why = OMITTED_NOTHING + 1; why < OMISSION_COUNT; why++)
        parts[why] =
            (struct part){shortfall_ticks(shortfall, shortfall->left_out[why]), omission_text(why)};
    fputs("; ", out);
    put_parts(out, "left out", parts, OMISSION_COUNT);
}

static void put_conditions(FILE *out, const struct sampler_status *status)
{
    double system_share = (double)status->system_time / (double)MAX(status->cpu_time, 1);
    if (status->cpu_time >=
            MAX(CPU_TIME_WORTH_TELLING, TICKS_WORTH_TELLING * status->shortfall->period) &&
        system_share >= LARGE_SYSTEM_SHARE)
        fprintf(out, "; %.0f%% of the profiled CPU time was system time", 100 * system_share);
    if (status->slowest_rate)
        fprintf(out, "; slowed down to %" PRIu32 " Hz", status->slowest_rate);
}

static char *closing_line(const struct sampler_status *status)
{
    const struct losses *losses = &status->losses;
    const struct part lost[] = {
        {losses->torn, "mid-change"},
        {losses->overrun, "overrun"},
        {losses->unreadable, "unreadable"},
    };
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fprintf(out, "sampler %s, %" PRIu64 " samples kept, ", status->name, status->kept);
    put_parts(out, "lost", lost, COUNT_OF(lost));
    fprintf(out, ", %" PRIu64 " cut, %.3f s of CPU", losses->cut,
            (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
    if (status->has_tasks)
        fprintf(out, "; %" PRIu64 " sweep%s of tasks", status->sweeps,
                status->sweeps == 1 ? "" : "s");
    put_omissions(out, status->shortfall);
    put_conditions(out, status);
    return text_buffer_close(&buffer);
}

static bool children_used_much(const struct sampler_status *status)
{
    uint64_t used = status->unfollowed.cpu_time;
    return used >= CHILDREN_TIME_WORTH_TELLING &&
           (double)used >= CHILDREN_SHARE_WORTH_TELLING * (double)status->cpu_time;
}

/* The master of a prefork server does next to nothing, however quiet its workers are. */
bool summary_advises_subprocesses(const struct sampler_status *status)
{
    return children_used_much(status) ||
           (status->unfollowed.forks && status->cpu_time < CHILDREN_TIME_WORTH_TELLING);
}

static void log_unfollowed(const struct sampler_status *status)
{
    uint32_t forks = status->unfollowed.forks;
    if (children_used_much(status))
        log_info("child processes used %.2f s of CPU, which is not in the profile; add -s to "
                 "include them",
                 (double)status->unfollowed.cpu_time / SECOND);
    else if (summary_advises_subprocesses(status))
        log_info("the profile leaves out %u forked worker%s; add -s to include them", forks,
                 forks == 1 ? "" : "s");
}

void log_skipped(const struct sampler_status *status)
{
    uint32_t skipped = status->targets->skipped;
    if (skipped)
        log_info("skipped %u process%s; %s", skipped, skipped == 1 ? "" : "es",
                 status->targets->refusal.cause);
}

static const char *advice_on_quota(const struct sampler_status *status)
{
    if (status->shows_throttling)
        return "the time lost is in " THROTTLED_NAME;
    return text_equal(status->name, "bpf")
               ? "record --states shows the time lost, as " THROTTLED_NAME
               : "only BPF can tell which threads lost time, and where";
}

static void log_throttling(const struct sampler_status *status)
{
    const struct quota_use *quota = &status->quota;
    if (!quota->cgroup)
        return;
    AUTO_FREE char *cgroup = text_printable(quota->cgroup);
    AUTO_FREE char *others = xasprintf(", and %" PRIu32 " more by theirs", quota->others);
    log_info("cgroup %s was throttled by its quota of %.3g CPUs in %" PRIu64 " of %" PRIu64
             " periods%s; %s",
             cgroup, quota->cpus, quota->counts.throttled, quota->counts.periods,
             quota->others ? others : "", advice_on_quota(status));
}

void log_summary(const struct sampler_status *status)
{
    log_throttling(status);
    log_unfollowed(status);
    log_skipped(status);
    log_detail("%" PRIu64 " snapshots were taken", status->snapshots);
    if (status->tick_cost)
        log_detail("one at a tick took %" PRIu32 " ns on average", status->tick_cost);
    for (int cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
        log_detail("%" PRIu64 " lost %s",
                   shortfall_ticks(status->shortfall, status->shortfall->lost[cause]),
                   loss_cause_text(cause));
    AUTO_FREE char *line = closing_line(status);
    log_info("%s", line);
}
