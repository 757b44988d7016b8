/* The threads of a process that sleep in lock waits without a timeout. Only /proc is read. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

struct lock_suspect {
    pid_t tid;
    uint64_t switches;
    uint64_t since; /* the first scan that found it in this wait */
    bool is_examined;
};

/* Start with a zeroed struct. */
struct lock_suspects {
    struct lock_suspect *all; /* array */
    struct map reported;      /* by tid: the address of the lock that it was deadlocked on */
};

void lock_suspects_deinit(struct lock_suspects *suspects);

/* Keeps what is known of those that have not run, and forgets the reports of those that have moved
 * on. */
void lock_suspects_scan(struct lock_suspects *suspects, pid_t pid, uint64_t now);
/* The earliest `since` of those that are not examined, or NEVER. */
uint64_t lock_suspects_oldest(const struct lock_suspects *suspects);
/* And the latest of all, or 0. */
uint64_t lock_suspects_newest(const struct lock_suspects *suspects);
void lock_suspects_mark_examined(struct lock_suspects *suspects);
