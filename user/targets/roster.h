/* Who a process's threads are to Python. Each lookup reads all of them at once, and is repeated
 * ever more rarely for a thread that Python does not know. */
#pragma once

#include "targets/process.h"

/* Fills in the thread's ident, if Python knows it by now. */
void roster_find_ident(struct process *process, struct thread *thread, uint64_t now);
/* Keeps the thread's name up to date. It needs the ident. */
void roster_find_name(struct process *process, struct thread *thread, uint64_t now);
/* Drops threads that have not been seen since `time`. */
void roster_prune(struct process *process, uint64_t time);
