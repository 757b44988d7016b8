/* Remembers what started each descendant: the stack of the nearest Python above it at its fork, or
 * where that was not seen only the process. */
#pragma once

#include "base/map.h"
#include "profile/copier.h"
#include "sampler/recorder.h"
#include "targets/targets.h"

/* Borrows the first two. Unless the recorder's options ask for child programs, it keeps nothing. */
struct starters {
    struct recorder *recorder;
    struct targets *targets;
    struct map by_pid; /* struct observation */
};

void starters_deinit(struct starters *starters);
void starters_on_fork(struct starters *starters, pid_t parent, pid_t pid);
/* Follows that, if BPF could take a SNAPSHOT_AT_FORK. */
void starters_on_snapshot(struct starters *starters, struct process *process,
                          const struct snapshot *snapshot);
/* For a process whose fork may not have been seen, while it is followed. */
void starters_adopt(struct starters *starters, pid_t pid);
void starters_forget(struct starters *starters, pid_t pid);
/* Counts time of the process as the frame `name`, below what started it. */
void starters_count(struct starters *starters, pid_t pid, const char *name, uint64_t time,
                    uint64_t length);
/* Call it just after the recorder has turned to the new tables. */
void starters_move(struct starters *starters, struct copier *copier);
