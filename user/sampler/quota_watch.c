#include "sampler/quota_watch.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define INTERVAL SECOND
#define NEWCOMER_INTERVAL (100 * MILLISECOND)
#define ASKED_AGAIN 8
#define QUOTAS_MOST 1024

struct watched_quota {
    struct cpu_quota quota;
    struct quota_counts sum; /* during the run */
    double throttling_cpus;  /* the limit when it was last throttled */
    double recent_share;
    bool is_gone;
};

void quota_watch_deinit(struct quota_watch *watch)
{
    array_each(watched, watch->quotas)
        cpu_quota_deinit(&watched->quota);
    array_free(watch->quotas);
    map_free(&watch->processes);
    cgroup_hierarchy_deinit(&watch->hierarchy);
}

/* Takes over what `quota` owns if it is new. One that has gone leaves its place, unless it has
 * something to tell. */
static void adopt(struct quota_watch *watch, struct cpu_quota *quota)
{
    struct watched_quota *place = NULL;
    array_each(watched, watch->quotas) {
        if (!watched->is_gone && text_equal(watched->quota.folder, quota->folder)) {
            watched->quota.cpus = quota->cpus;
            return;
        }
        place = watched->is_gone && !watched->sum.throttled ? watched : place;
    }
    if (!place && array_length(watch->quotas) == QUOTAS_MOST)
        return;
    if (place)
        cpu_quota_deinit(&place->quota);
    else
        place = array_extend(watch->quotas, 1);
    *place = (struct watched_quota){.quota = *quota};
    *quota = (struct cpu_quota){0};
}

static void adopt_quotas_of(struct quota_watch *watch, pid_t pid)
{
    if (!watch->hierarchy.controller)
        cgroup_hierarchy_find(&watch->hierarchy, "cpu");
    AUTO(cpu_quotas_free)
    struct cpu_quota *quotas = cpu_quotas_of(&watch->hierarchy, pid, &(bool){0});
    array_each(quota, quotas)
        adopt(watch, quota);
}

/* Nothing tells of a move, or of a new limit, so a few known processes are asked again in turn. */
static void search(struct quota_watch *watch, const struct targets *targets)
{
    AUTO(map_free) struct map known = watch->processes;
    watch->processes = (struct map){0};
    size_t turns = targets_count(targets) / ASKED_AGAIN + 1, turn = watch->searches++ % turns;
    for (size_t i = 0; i < targets_count(targets); i++) {
        const struct process *process = targets_at(targets, i);
        pid_t pid = process_info(process)->pid;
        uint64_t key = (uint64_t)pid << 32 | process_incarnation(process);
        if (!map_find(&known, key) || i % turns == turn)
            adopt_quotas_of(watch, pid);
        map_put(&watch->processes, key, true);
    }
    watch->seen = targets_tally(targets)->seen;
}

/* The counts go back when a group is made anew under the same name. */
static void count(struct watched_quota *watched)
{
    struct quota_counts before = watched->quota.counts, *after = &watched->quota.counts;
    watched->recent_share = 0;
    watched->is_gone = watched->is_gone || !cpu_quota_count(&watched->quota);
    if (after->periods <= before.periods || after->throttled < before.throttled)
        return;
    uint64_t periods = after->periods - before.periods;
    uint64_t throttled = MIN(after->throttled - before.throttled, periods);
    watched->sum.periods += periods;
    watched->sum.throttled += throttled;
    watched->sum.time += after->time - MIN(after->time, before.time);
    watched->throttling_cpus = throttled ? watched->quota.cpus : watched->throttling_cpus;
    watched->recent_share = (double)throttled / (double)periods;
}

void quota_watch_look(struct quota_watch *watch, const struct targets *targets, uint64_t now,
                      bool is_last)
{
    if (is_last || now >= watch->counted_at + INTERVAL) {
        watch->counted_at = now;
        array_each(watched, watch->quotas)
            count(watched);
    }
    bool has_newcomer = targets_tally(targets)->seen != watch->seen;
    if (is_last || now < watch->searched_at + (has_newcomer ? NEWCOMER_INTERVAL : INTERVAL))
        return;
    search(watch, targets);
    watch->searched_at = targets_count(targets) ? now : 0;
}

struct quota_use quota_watch_use(const struct quota_watch *watch)
{
    struct quota_use use = {0};
    array_each(watched, watch->quotas) {
        use.others += watched->sum.throttled && use.cgroup;
        use.recent_share = MAX(use.recent_share, watched->recent_share);
        if (watched->sum.throttled <= use.counts.throttled)
            continue;
        use.cgroup = watched->quota.cgroup;
        use.cpus = watched->throttling_cpus;
        use.counts = watched->sum;
    }
    return use;
}
