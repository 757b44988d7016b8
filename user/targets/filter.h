/* Which processes --all, --cgroup, --container and --match mean. No memory of theirs is read. */
#pragma once

#include "base/cleanup.h"
#include "targets/spec.h"

struct process_filter;

/* Fails on a bad pattern, or a cgroup that does not exist. Borrows `spec`. */
struct process_filter *process_filter_create(const struct target_spec *spec, struct error *err);
void process_filter_destroy(struct process_filter *filter);
DEFINE_CLEANUP(struct process_filter, process_filter_destroy)

bool process_filter_admits(const struct process_filter *filter, pid_t pid);
/* An array of the processes that it admits now, Python or not. */
pid_t *process_filter_list(const struct process_filter *filter);

/* Turns the reason why a process was passed over into a message about all `count` of them. */
void error_count_skipped(struct error *reason, uint32_t count);
/* Whether --match can take `pattern`. */
bool pattern_check(const char *pattern, struct error *err);
/* Whether the text of /proc/PID/cgroup puts a process in `path` or below it. `controllers` is a
 * version 1 hierarchy's mount options, "" for the unified hierarchy, and NULL for any. */
bool cgroups_include(const char *cgroups, const char *controllers, const char *path);
