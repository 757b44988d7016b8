/* Which of a host's processes are worth a look: those that --all, --cgroup, --container and --match
 * mean, and whose programs may run Python. No memory of theirs is read but the command line. */
#pragma once

#include "base/cleanup.h"
#include "base/map.h"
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

/* A host may start thousands of other programs a second, and these are not worth a look unless they
 * last. A zeroed struct knows none. A program is a number that BPF makes from the file's identity;
 * 0 stands for an unknown one, which is never judged. */
struct programs {
    struct map misses;
};

/* Notes how one run of it went, and says whether that has changed programs_is_non_python. */
bool programs_note(struct programs *programs, uint32_t program, bool ran_python);
/* Whether it has run several times, and never with Python. */
bool programs_is_non_python(const struct programs *programs, uint32_t program);
