/* How much of each mapping is in memory, from /proc/PID/smaps. It waits for the process's mmap
 * lock, so it is for a job. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum backing {
    BACKING_NONE, /* private and anonymous */
    BACKING_FILE,
    BACKING_SHARED_MEMORY,
};

struct mapping_usage {
    uint64_t start, end;
    enum backing backing;
    uint64_t resident; /* in bytes, as the rest */
    uint64_t shared;   /* of that, what another process maps too */
    uint64_t swapped;
};

enum backing backing_of(uint64_t inode, const char *path);
/* An array, by address; NULL when the thread has gone. */
struct mapping_usage *smaps_read(pid_t tid);
