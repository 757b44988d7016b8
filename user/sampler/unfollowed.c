#include "sampler/unfollowed.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/util.h"
#include "proc/procfs.h"

#define LOOK_INTERVAL SECOND
#define LOOK_SHARE 2000 /* looks take no more than this part of a CPU */
#define DESCENDANTS_MOST 32768

struct brood {
    pid_t pid;
    uint64_t birth; /* 0 before the first look */
    bool is_launched;
    bool is_closed;
    bool has_target; /* among its descendants, whose time would in the end be taken for theirs */
    uint64_t before;
    struct unfollowed_use most; /* what an orphan has used is no longer to be seen */
};

void unfollowed_init(struct unfollowed *unfollowed, const struct targets *targets)
{
    pid_t launched = targets_spec(targets)->launched;
    AUTO_ARRAY pid_t *pids = targets_pids(targets);
    array_each(pid, pids)
        array_push(unfollowed->broods, (struct brood){*pid, .is_launched = *pid == launched});
    unfollowed_look(unfollowed, true);
}

void unfollowed_deinit(struct unfollowed *unfollowed)
{
    array_free(unfollowed->broods);
}

static struct brood *find(const struct unfollowed *unfollowed, pid_t pid)
{
    array_each(brood, unfollowed->broods)
        if (brood->pid == pid)
            return brood;
    return NULL;
}

/* Parents first, so that a child that is reaped meanwhile is not counted twice. */
static struct unfollowed_use sum_living(const struct unfollowed *unfollowed, struct brood *brood)
{
    struct unfollowed_use use = {0};
    AUTO_ARRAY pid_t *pids = procfs_children(brood->pid);
    for (size_t i = 0; i < MIN(array_length(pids), DESCENDANTS_MOST); i++) {
        struct task_stat stat;
        if (!procfs_stat(pids[i], &stat) || pids[i] == getpid())
            continue;
        brood->has_target |= find(unfollowed, pids[i]) != NULL;
        use.cpu_time += stat.user_time + stat.system_time + stat.reaped_time;
        use.forks += stat.parent == brood->pid && stat.is_plain_fork && !stat.is_exiting;
        AUTO_ARRAY pid_t *children = procfs_children(pids[i]);
        array_each(child, children)
            array_push(pids, *child);
    }
    return use;
}

static void look_at(const struct unfollowed *unfollowed, struct brood *brood)
{
    struct task_stat stat;
    brood->is_closed = brood->is_closed || !procfs_stat(brood->pid, &stat) ||
                       (brood->birth && stat.birth != brood->birth);
    if (brood->is_closed)
        return;
    struct unfollowed_use use = sum_living(unfollowed, brood);
    use.cpu_time += stat.reaped_time;
    if (!brood->birth && !brood->is_launched)
        brood->before = use.cpu_time;
    brood->birth = stat.birth;
    brood->most.cpu_time = MAX(brood->most.cpu_time, use.cpu_time);
    brood->most.forks = MAX(brood->most.forks, use.forks);
}

void unfollowed_look(struct unfollowed *unfollowed, bool at_once)
{
    uint64_t now = clock_now();
    if (!unfollowed->broods || (!at_once && now < unfollowed->look_due))
        return;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    array_each(brood, unfollowed->broods)
        look_at(unfollowed, brood);
    uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
    unfollowed->look_due = now + MAX(LOOK_INTERVAL, LOOK_SHARE * cost);
}

void unfollowed_on_exit(struct unfollowed *unfollowed, pid_t pid, uint64_t reaped_time)
{
    struct brood *brood = find(unfollowed, pid);
    if (brood && brood->birth)
        brood->most.cpu_time = MAX(brood->most.cpu_time, reaped_time);
}

struct unfollowed_use unfollowed_use(const struct unfollowed *unfollowed)
{
    struct unfollowed_use sum = {0};
    array_each(brood, unfollowed->broods) {
        if (brood->has_target)
            continue;
        sum.cpu_time += brood->most.cpu_time - brood->before;
        sum.forks += brood->most.forks;
    }
    return sum;
}
