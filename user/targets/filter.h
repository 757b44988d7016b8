/* Which processes --all, --cgroup, --container and --match mean. Of their memory, only the command
 * line is read. */
#pragma once

#include "base/cleanup.h"
#include "targets/spec.h"

struct process_filter;

/* Fails on a bad pattern, or a cgroup that does not exist. Borrows `spec`. */
struct process_filter *process_filter_create(const struct target_spec *spec, struct error *err);
void process_filter_destroy(struct process_filter *filter);
DEFINE_CLEANUP(struct process_filter, process_filter_destroy)

bool process_filter_admits(const struct process_filter *filter, pid_t pid);

/* Whether --match can take `pattern`. */
bool pattern_check(const char *pattern, struct error *err);
/* Whether the text of /proc/PID/cgroup puts a process in `path` or below it. `controllers` is a
 * version 1 hierarchy's mount options, "" for the unified hierarchy, and NULL for any. */
bool cgroups_include(const char *cgroups, const char *controllers, const char *path);
