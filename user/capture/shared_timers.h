/* Timers on the CPUs that some processes may use, which run only while their cgroups do. A thread
 * needs nothing of its own to be seen by these, however short its life. */
#pragma once

#include "capture/timers.h"
#include "proc/perf_cgroup.h"

/* Set `timers` and `control`. */
struct shared_timers {
    struct timers timers;
    struct timer_control *control;
    struct cgroup_hierarchy hierarchy;
    char **scopes; /* array: folders of cgroups, none inside another; or only "", for every task */
    uint8_t is_wanted[CPUS_MOST];
    bool lacks_cgroups; /* the kernel has refused one */
    bool has_warned;
};

void shared_timers_deinit(struct shared_timers *shared);

/* Works out where that array of processes can run. False when no cgroup narrows it down. */
bool shared_timers_plan(struct shared_timers *shared, const pid_t *pids);
void shared_timers_plan_host(struct shared_timers *shared);
/* These two widen the plan. The first gives whether it had to. */
bool shared_timers_plan_process(struct shared_timers *shared, pid_t pid);
void shared_timers_plan_cpu(struct shared_timers *shared, uint32_t cpu);
/* Opens and closes timers to match the plan, on the CPUs that are online now. */
void shared_timers_apply(struct shared_timers *shared);
