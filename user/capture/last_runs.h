/* Since when threads have slept, however long ago they began. The kernel keeps that, but /proc has
 * it only on a clock of each CPU's own, so a small BPF program reads it. Threads are not disturbed.
 */
#pragma once

#include "base/error.h"
#include "proc/thread.h"

/* Start with a zeroed struct. */
struct last_runs {
    struct last_runs_bpf *skeleton;
    uint64_t clock_offset; /* from the scheduler's clock to clock_now() */
};

bool last_runs_load(struct last_runs *runs, bool allow_unsafe_kernel, struct error *err);
void last_runs_deinit(struct last_runs *runs);

struct sleep {
    uint64_t since; /* by clock_now(); 0 when unknown */
    bool is_plain;  /* a signal would end it, so the thread is not stopped */
};

/* False when the thread has run since it had these counts, or is gone. */
bool last_runs_find(const struct last_runs *runs, pid_t tid, const struct thread_counts *counts,
                    struct sleep *sleep);
