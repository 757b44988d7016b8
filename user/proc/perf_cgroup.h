/* The cgroup that a perf event can go by. The hierarchy is that of "perf_event". */
#pragma once

#include "proc/hierarchy.h"

/* A new path, ending in a slash, of a cgroup that has all the threads of the process. It is "" when
 * the only such is the host's root, or none can be reached. NULL when the process is gone. */
char *perf_cgroup_of(const struct cgroup_hierarchy *hierarchy, pid_t pid);
