/* How often the CPU quotas that the targets are under have run out during a run. It needs no BPF.
 * The counts are read as the run goes on, since a container's cgroup goes with its last process. */
#pragma once

#include "base/map.h"
#include "proc/cpu_quota.h"
#include "targets/targets.h"

/* Of the quota that has run out most often. */
struct quota_use {
    const char *cgroup; /* NULL when none has */
    double cpus;
    struct quota_counts counts;
    double recent_share; /* of about the last second's periods, the most for any quota */
    uint32_t others;     /* how many more have run out */
};

/* Start with a zeroed struct. */
struct quota_watch {
    struct cgroup_hierarchy hierarchy;
    struct watched_quota *quotas; /* array */
    struct map processes;         /* whose quotas are among them */
    uint64_t searched_at, counted_at, searches;
    uint32_t seen; /* processes, as of the last search */
};

void quota_watch_deinit(struct quota_watch *watch);
/* It paces itself, unless this is the last look. */
void quota_watch_look(struct quota_watch *watch, const struct targets *targets, uint64_t now,
                      bool is_last);
/* Lasts until the next look. */
struct quota_use quota_watch_use(const struct quota_watch *watch);
