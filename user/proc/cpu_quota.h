/* The CPU quotas that a process is under, and how often each has run out. The figures describe a
 * cgroup: they do not say which of its threads were held up. */
#pragma once

#include <stdint.h>

#include "proc/hierarchy.h"

struct quota_counts {
    uint64_t periods;   /* in which the group ran */
    uint64_t throttled; /* those in which it ran out */
    uint64_t time;      /* for which it was throttled, summed over CPUs */
};

struct cpu_quota {
    char *folder;
    char *cgroup; /* as /proc/PID/cgroup spells it */
    double cpus;
    struct quota_counts counts; /* since the group was made */
};

void cpu_quota_deinit(struct cpu_quota *quota);
void cpu_quotas_free(struct cpu_quota **quotas);

/* `hierarchy` is that of "cpu". An array: its own group's first, then those of the ancestors that
 * are mounted. `*is_reached` says whether its own group is. */
struct cpu_quota *cpu_quotas_of(const struct cgroup_hierarchy *hierarchy, pid_t pid,
                                bool *is_reached);
/* Brings the counts up to date. False when the group has gone. */
bool cpu_quota_count(struct cpu_quota *quota);
