/* Makes an incident of a deadlock that was proved elsewhere. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct recorder;
struct targets;

struct stuck_thread {
    pid_t pid, tid;
    uint64_t ident, state; /* 0 for one that runs no Python */
    const char *lock;      /* these two as in struct incident_thread */
    pid_t holder;
};

/* `threads` is an array, of processes that are among the targets. */
void stuck_threads_report(struct recorder *recorder, const struct targets *targets,
                          const struct stuck_thread *threads, uint64_t time);
