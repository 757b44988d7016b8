/* What /proc says of a thread's running and waiting. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "snapshot.h"

/* If these are the same at two moments, a thread that was off the CPU between them has not run. */
struct thread_counts {
    uint64_t run_time;   /* lags a running thread by up to a scheduler tick */
    uint64_t queue_time; /* spent waiting for a CPU */
    uint64_t switches;
};

/* `*kept` starts at -1, keeps the file open for the next call, and is the caller's to close; `kept`
 * may be NULL. False when the thread is gone. */
bool thread_read_counts(pid_t pid, pid_t tid, int *kept, struct thread_counts *counts);

static inline bool thread_counts_equal(const struct thread_counts *a, const struct thread_counts *b)
{
    return a->switches == b->switches && a->run_time == b->run_time;
}

enum whereabouts {
    THREAD_IS_GONE,
    THREAD_IS_ACTIVE, /* on a CPU, or waiting for one */
    THREAD_IS_BLOCKED,
};

struct blocked_thread {
    struct system_call call;         /* NO_SYSCALL in a page fault, or when stopped */
    struct user_registers registers; /* only ip and the stack pointer; none when not allowed */
};

/* Fills `blocked` if it is. */
enum whereabouts thread_locate(pid_t pid, pid_t tid, struct blocked_thread *blocked);
