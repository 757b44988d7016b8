#include "sampler/tree_clock.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"

struct member {
    pid_t pid;
    bool is_python, is_exiting, is_gone;
    uint64_t own;
    struct task_stat stat;
    uint64_t least_reaped; /* by our last sight of each child, since the kernel's count is coarse */
};

struct tree_clock {
    const struct targets *targets;
    /* The rest of a host is none of our business, nor is what a process did before it joined. */
    bool is_wide, has_children;
    struct map members; /* by pid */
    int64_t offset;     /* time of those that are gone, less that from before the start */
    struct tree_times sums;
};

static uint64_t time_of(const struct tree_clock *clock, const struct member *member)
{
    return member->own +
           (clock->has_children ? MAX(member->stat.reaped_time, member->least_reaped) : 0);
}

static void read_times(struct tree_clock *clock, struct member *member)
{
    struct task_stat before = member->stat, now;
    if (!procfs_stat(member->pid, &now) || now.state == 'X')
        return;
    member->stat = now;
    if (!member->is_python)
        return;
    clock->sums.user += now.user_time - MIN(now.user_time, before.user_time);
    clock->sums.system += now.system_time - MIN(now.system_time, before.system_time);
}

/* A clock that has gone back is gone, or is that of the pid's next owner. */
static void read_own(struct member *member)
{
    uint64_t time = process_cpu_time(member->pid);
    member->is_gone |= time < member->own || (!time && !procfs_thread_count(member->pid));
    if (!member->is_gone)
        member->own = time;
}

static struct member *join(struct tree_clock *clock, pid_t pid, bool from_now)
{
    struct member *member = map_get_pointer(&clock->members, pid);
    if (member)
        return member;
    member = xmemdup(&(struct member){.pid = pid}, sizeof(*member));
    map_put_pointer(&clock->members, pid, member);
    read_times(clock, member);
    member->own = process_cpu_time(pid);
    if (from_now) {
        member->least_reaped = member->stat.reaped_time;
        clock->offset -= (int64_t)time_of(clock, member);
    }
    return member;
}

static void join_all(struct tree_clock *clock, bool from_now)
{
    AUTO_ARRAY pid_t *pids = clock->is_wide ? NULL : targets_pids(clock->targets);
    array_each(pid, pids) {
        join(clock, *pid, from_now);
        /* Zombies are not followed, but their time is yet to reach their parent's clock. */
        AUTO_ARRAY pid_t *children = from_now && clock->has_children ? procfs_children(*pid) : NULL;
        array_each(child, children)
            join(clock, *child, true);
    }
}

struct tree_clock *tree_clock_create(const struct targets *targets)
{
    const struct target_spec *spec = targets_spec(targets);
    bool is_wide = target_spec_is_wide(spec);
    struct tree_clock *clock = xcalloc(1, sizeof(*clock));
    *clock = (struct tree_clock){targets, is_wide, .has_children = spec->subprocesses && !is_wide};
    join_all(clock, true);
    for (size_t i = 0; i < targets_count(targets); i++)
        join(clock, process_info(targets_at(targets, i))->pid, true)->is_python = true;
    return clock;
}

void tree_clock_destroy(struct tree_clock *clock)
{
    if (clock)
        map_free_with(&clock->members, free);
    free(clock);
}

/* Keeps its time so far. */
static void drop(struct tree_clock *clock, struct member *member)
{
    if (!member)
        return;
    clock->offset += (int64_t)time_of(clock, member);
    map_remove(&clock->members, member->pid);
    free(member);
}

void tree_clock_include(struct tree_clock *clock, pid_t pid, uint64_t from)
{
    if (clock->is_wide) {
        drop(clock, map_get_pointer(&clock->members, pid)); /* the pid's last owner */
        clock->offset -= (int64_t)from;
    }
    join(clock, pid, false)->is_python = true;
}

void tree_clock_release(struct tree_clock *clock, pid_t pid)
{
    struct member *member = clock->is_wide ? map_get_pointer(&clock->members, pid) : NULL;
    if (!member || member->is_exiting)
        return;
    read_own(member);
    drop(clock, member);
}

uint64_t tree_clock_await_end(struct tree_clock *clock, pid_t pid)
{
    struct member *member = map_get_pointer(&clock->members, pid);
    if (member)
        member->is_exiting = true;
    return member ? member->own : 0;
}

uint64_t tree_clock_look(struct tree_clock *clock, pid_t pid)
{
    struct member *member = map_get_pointer(&clock->members, pid);
    if (member)
        read_own(member);
    return member ? member->own : 0;
}

uint64_t tree_clock_exclude(struct tree_clock *clock, pid_t pid)
{
    struct member *member = map_get_pointer(&clock->members, pid);
    if (member)
        member->is_python = false;
    return member ? member->own : 0;
}

/* Its time passes to the ancestor that has reaped it, if that is one of ours. */
static void bequeath(struct tree_clock *clock, const struct member *member)
{
    struct member *heir = map_get_pointer(&clock->members, member->stat.parent);
    for (size_t left = map_length(&clock->members); heir && heir->is_gone; left--)
        heir = left ? map_get_pointer(&clock->members, heir->stat.parent) : NULL;
    if (heir && clock->has_children)
        heir->least_reaped += time_of(clock, member);
    else
        clock->offset += (int64_t)time_of(clock, member);
}

static struct member *member_at(const struct tree_clock *clock, size_t index)
{
    return map_pointer_at(&clock->members, index);
}

static void read_members(struct tree_clock *clock)
{
    for (size_t i = 0; i < map_length(&clock->members); i++)
        read_own(member_at(clock, i));
    for (size_t i = 0; i < map_length(&clock->members); i++)
        if (member_at(clock, i)->is_gone)
            bequeath(clock, member_at(clock, i));
    for (size_t i = map_length(&clock->members); i-- > 0;) {
        struct member *member = member_at(clock, i);
        if (member->is_gone) {
            map_remove(&clock->members, member->pid);
            free(member);
        }
    }
}

/* Parents first, so that a child that is reaped meanwhile is not counted twice. */
static void read_all(struct tree_clock *clock, bool with_stat)
{
    join_all(clock, false);
    for (size_t i = 0; with_stat && i < map_length(&clock->members); i++)
        read_times(clock, member_at(clock, i));
    read_members(clock);
}

/* An orphan's time passes to its new parent, so that must be known before it goes. */
void tree_clock_glance(struct tree_clock *clock)
{
    read_all(clock, clock->has_children);
}

struct tree_times tree_clock_read(struct tree_clock *clock)
{
    read_all(clock, true);
    int64_t total = clock->offset;
    for (size_t i = 0; i < map_length(&clock->members); i++)
        total += (int64_t)time_of(clock, member_at(clock, i));
    clock->sums.total = MAX(total, 0);
    return clock->sums;
}
