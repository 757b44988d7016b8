/* Runs what may wait for ever on another's page or file system, on a thread that can be abandoned.
 * The kernel offers no timeout for that, and only a fatal signal ends such a wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The first member of a struct on the heap. An abandoned job runs on beside its caller, so it owns
 * all that it touches. */
struct job {
    void (*run)(struct job *job);
    void (*destroy)(struct job *job);
};

/* Both wait for the job, and pass its errno on. When they give false, errno is ETIMEDOUT or EAGAIN,
 * and the job is no longer the caller's: it is destroyed at its end, if it was started at all. */

/* For a job that reads process `pid`. If it blocks for too long, that process is set aside: its
 * jobs fail at once, until this one has ended. */
bool worker_run(pid_t pid, struct job *job);
/* On a thread that serves only this job, and is given a second. While one hangs, all others fail.
 */
bool worker_run_alone(struct job *job);

bool worker_has_set_aside(pid_t pid);
/* Counts time for which the caller has waited for that process's memory in some other way. */
void worker_charge(pid_t pid, uint64_t slept);
/* The pid has a new address space, or none. */
void worker_forget(pid_t pid);
/* For each round of an event loop. From the first call on, no process may block it for long. */
void worker_begin_turn(void);
/* Has this thread run its jobs itself. For a child process that has its own way out. */
void worker_become(void);
bool worker_is_this_thread(void);
