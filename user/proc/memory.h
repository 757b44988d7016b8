/* Read-only access to another address space: a live process, a core file, or a copy in front of
 * either. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "base/cleanup.h"

struct memory {
    /* All or nothing. Sets errno on failure: EFAULT, ESRCH, EPERM or ETIMEDOUT. */
    bool (*read)(struct memory *memory, uint64_t address, void *buffer, size_t size);
};

static inline bool memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    return memory->read(memory, address, buffer, size);
}

/* 0 when unreadable. */
static inline uint64_t memory_word(struct memory *memory, uint64_t address)
{
    uint64_t word;
    return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

/* Reads many ranges in order, each into a buffer of its size, and gives how many bytes came before
 * the first failure. That is none unless the memory is live and the caller a job. Ranges that
 * follow each other take one system call, but for those in shared_pages.h. */
size_t memory_read_vector(struct memory *memory, const struct iovec *to, const struct iovec *from,
                          size_t count);

/* Work that takes many reads. Its state is a struct that owns all that it points to, and `discard`
 * frees that, before or after `run`. */
struct read_job {
    void (*run)(void *state, struct memory *memory);
    void (*discard)(void *state);
};

/* Runs the job, on a worker if the memory is live (proc/worker.h). False when its process is set
 * aside: the state is then discarded, and zeroed. */
bool memory_run(struct memory *memory, struct read_job job, void *state, size_t size);
#define MEMORY_RUN(memory, run, discard, state)                                                    \
    memory_run(memory, (struct read_job){run, discard}, state, sizeof(*(state)))
bool memory_is_set_aside(struct memory *memory);

/* A running process, through process_vm_readv or shared_pages.h. When its main thread has exited,
 * it is read through another. A read outside a job is a job of its own, and costs two context
 * switches. */
struct live_memory {
    struct memory memory;
    pid_t pid;
    pid_t reader; /* the thread that is read through */
};

void live_memory_init(struct live_memory *live, pid_t pid);
/* Picks another thread that still has the address space. False, with ESRCH, when none has. */
bool live_memory_change_reader(struct live_memory *live);

/* Fails, with EFAULT, once its reads are used up. This bounds a walk through nested tables, whose
 * own limits would multiply. */
struct rationed_memory {
    struct memory memory;
    struct memory *source;
    size_t reads_left;
    size_t failures; /* so that each read need not be checked */
};

struct memory *rationed_memory_init(struct rationed_memory *rationed, struct memory *source,
                                    size_t reads);
