/* Whether the OOM killer has lately been at work in a cgroup. Its count names no victim. */
#pragma once

#include "base/map.h"
#include "proc/hierarchy.h"

struct oom_counter;

/* A zeroed struct follows no cgroup. */
struct oom_kills {
    struct cgroup_hierarchy hierarchy;
    struct map counters; /* by the hash of their file's path */
    uint64_t due;
};

void oom_kills_deinit(struct oom_kills *kills);
/* Of the process's cgroup. NULL when that has no count. */
struct oom_counter *oom_kills_hold(struct oom_kills *kills, pid_t pid);
void oom_kills_release(struct oom_kills *kills, struct oom_counter *counter);
/* Forgets kills that are no longer recent. It paces itself. */
void oom_kills_age(struct oom_kills *kills, uint64_t now);
/* Takes one kill of the last second or two, which then explains no other death. */
bool oom_counter_claim(struct oom_counter *counter);
