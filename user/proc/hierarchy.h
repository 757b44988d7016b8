/* Where a process is in the hierarchy of cgroups that a controller goes by: the version 1 hierarchy
 * that has it, or else the unified one. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* A zeroed struct has found no mount. */
struct cgroup_hierarchy {
    const char *controller;
    char *folder; /* where it is mounted */
    char *root;   /* the cgroup that is there, as /proc/PID/cgroup spells it */
    bool is_unified;
};

/* Borrows `controller`. */
void cgroup_hierarchy_find(struct cgroup_hierarchy *hierarchy, const char *controller);
void cgroup_hierarchy_deinit(struct cgroup_hierarchy *hierarchy);

/* A new path that ends in a slash. "" when it cannot be reached, and NULL when the process is gone.
 */
char *cgroup_folder_of(const struct cgroup_hierarchy *hierarchy, pid_t pid);
