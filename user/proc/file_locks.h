/* Who holds the lock on a file that a thread waits for. That is always a process. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "snapshot.h"

struct file_lock_holder {
    pid_t pid;           /* 0 when it is unknown */
    uint32_t others;     /* how many more processes are known to hold it */
    bool is_inherited;   /* the process that took it no longer has it */
    bool has_other_keys; /* another process may be able to release this one's hold */
};

/* What has been read so far, for the waits of one moment. Start with a zeroed struct. */
struct file_locks {
    bool is_read;
    struct file_lock *table;       /* array */
    struct lock_sharers *searches; /* array */
};

void file_locks_deinit(struct file_locks *locks);

/* "flock" or "fcntl lock" for a call that waits for one; else NULL. */
const char *file_lock_kind(const struct system_call *call);
/* For such a call. The first use takes some milliseconds, in which it sleeps. */
struct file_lock_holder file_locks_find_holder(struct file_locks *locks, pid_t pid, pid_t tid,
                                               const struct system_call *call);
