/* The CPU time that the targets have used since sampling began, by the kernel's clock for each
 * process. With subprocesses, that includes children that were born and reaped unseen. */
#pragma once

#include "targets/targets.h"

struct tree_clock;

struct tree_times {
    uint64_t total;
    uint64_t user, system; /* of the Pythons, as far as that is known */
};

/* Starts at 0. Borrows `targets`. */
struct tree_clock *tree_clock_create(const struct targets *targets);
void tree_clock_destroy(struct tree_clock *clock);

/* Python was found in that process. Among a host's processes, it counts from when its clock showed
 * `from`. */
void tree_clock_include(struct tree_clock *clock, pid_t pid, uint64_t from);
/* Its Python is no longer followed. Among a host's processes, it then counts no more at all. */
void tree_clock_release(struct tree_clock *clock, pid_t pid);
/* It is exiting, and counts to its end though it be released. Gives its clock as last read. */
uint64_t tree_clock_await_end(struct tree_clock *clock, pid_t pid);
/* It has exec'd. Gives its clock as last read. */
uint64_t tree_clock_exclude(struct tree_clock *clock, pid_t pid);
/* A process's clock goes when it is reaped, so the oftener these two are called, the less is
 * missed. The first is of one process, and gives its clock as last read. */
uint64_t tree_clock_look(struct tree_clock *clock, pid_t pid);
void tree_clock_glance(struct tree_clock *clock);
struct tree_times tree_clock_read(struct tree_clock *clock);
