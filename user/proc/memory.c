#include "proc/memory.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "proc/shared_pages.h"
#include "proc/worker.h"

#define LOWEST_ADDRESS 4096

struct live_job {
    struct job job;
    struct read_job kind;
    struct live_memory live;
    max_align_t state[];
};

struct single_read {
    uint64_t address;
    size_t size;
    void *bytes;
    bool succeeded;
};

static bool read_by_pinning(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    if (got >= 0 && (size_t)got != size)
        errno = EFAULT;
    return got >= 0 && (size_t)got == size;
}

static bool read_through(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        struct page_run run = shared_pages_run(tid, address + done, size - done);
        char *to = (char *)buffer + done;
        if (!(run.is_shared && shared_pages_read(tid, address + done, to, run.size)) &&
            !read_by_pinning(tid, address + done, to, run.size))
            return false;
        done += run.size;
    }
    return true;
}

bool live_memory_change_reader(struct live_memory *live)
{
    AUTO_ARRAY pid_t *threads = procfs_threads(live->pid);
    array_each(tid, threads) {
        /* A thread that has exited has no address space, so its size is 0. */
        AUTO_FREE char *size = *tid == live->reader ? NULL : procfs_read(*tid, "statm", 1, NULL);
        if (size && *size > '0') {
            live->reader = *tid;
            return true;
        }
    }
    errno = ESRCH;
    return false;
}

static bool read_directly(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct live_memory *live = CONTAINER_OF(memory, struct live_memory, memory);
    if (read_through(live->reader, address, buffer, size))
        return true;
    return errno == ESRCH && live_memory_change_reader(live) &&
           read_through(live->reader, address, buffer, size);
}

static void run_single_read(void *state, struct memory *memory)
{
    struct single_read *single = state;
    single->succeeded = read_directly(memory, single->address, single->bytes, single->size);
}

static void discard_single_read(void *state)
{
    free(((struct single_read *)state)->bytes);
}

static bool live_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    if (worker_is_this_thread())
        return read_directly(memory, address, buffer, size);
    struct single_read single = {address, size, xrealloc(NULL, size + 1), false};
    if (MEMORY_RUN(memory, run_single_read, discard_single_read, &single) && single.succeeded)
        memcpy(buffer, single.bytes, size);
    free(single.bytes);
    return single.succeeded;
}

static struct live_memory *as_live(struct memory *memory)
{
    return memory->read == live_read ? CONTAINER_OF(memory, struct live_memory, memory) : NULL;
}

static bool has_shared_page(pid_t tid, const struct iovec *range)
{
    struct page_run run = shared_pages_run(tid, (uintptr_t)range->iov_base, range->iov_len);
    return run.is_shared || run.size < range->iov_len;
}

/* Reads the first range if it has a shared page, else all up to one that has. Adds to `*done`, and
 * gives how many ranges that was, or 0 after a failure. */
static size_t read_leading(pid_t tid, const struct iovec *to, const struct iovec *from,
                           size_t count, size_t *done)
{
    size_t ranges = 0, size = 0;
    while (ranges < count && !has_shared_page(tid, &from[ranges]))
        size += from[ranges++].iov_len;
    if (!ranges) {
        bool is_read = read_through(tid, (uintptr_t)from->iov_base, to->iov_base, from->iov_len);
        *done += is_read ? from->iov_len : 0;
        return is_read;
    }
    ssize_t got = process_vm_readv(tid, to, ranges, from, ranges, 0);
    *done += MAX(got, 0);
    return got == (ssize_t)size ? ranges : 0;
}

size_t memory_read_vector(struct memory *memory, const struct iovec *to, const struct iovec *from,
                          size_t count)
{
    const struct live_memory *live = worker_is_this_thread() ? as_live(memory) : NULL;
    size_t done = 0;
    for (size_t i = 0, ranges = 1; live && ranges && i < count; i += ranges)
        ranges = read_leading(live->reader, to + i, from + i, count - i, &done);
    return done;
}

static void run_live_job(struct job *job)
{
    struct live_job *self = (struct live_job *)job;
    shared_pages_begin();
    self->kind.run(self->state, &self->live.memory);
    shared_pages_end();
}

static void destroy_live_job(struct job *job)
{
    struct live_job *self = (struct live_job *)job;
    self->kind.discard(self->state);
    free(self);
}

bool memory_run(struct memory *memory, struct read_job job, void *state, size_t size)
{
    struct live_memory *live = as_live(memory);
    if (!live) {
        job.run(state, memory);
        return true;
    }
    struct live_job *copy = xrealloc(NULL, sizeof(*copy) + size);
    *copy = (struct live_job){{run_live_job, destroy_live_job}, job, *live};
    memcpy(copy->state, state, size);
    if (!worker_run(live->pid, &copy->job)) {
        memset(state, 0, size);
        return false;
    }
    memcpy(state, copy->state, size);
    *live = copy->live;
    free(copy);
    return true;
}

bool memory_is_set_aside(struct memory *memory)
{
    return as_live(memory) && worker_has_set_aside(as_live(memory)->pid);
}

void live_memory_init(struct live_memory *live, pid_t pid)
{
    *live = (struct live_memory){.memory.read = live_read, .pid = pid, .reader = pid};
}

/* An address that came of an earlier failure is not passed on. */
static bool rationed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct rationed_memory *rationed = CONTAINER_OF(memory, struct rationed_memory, memory);
    bool may_read = rationed->reads_left > 0;
    rationed->reads_left -= may_read;
    if (!may_read || address < LOWEST_ADDRESS)
        errno = EFAULT;
    else if (memory_read(rationed->source, address, buffer, size))
        return true;
    rationed->failures++;
    return false;
}

struct memory *rationed_memory_init(struct rationed_memory *rationed, struct memory *source,
                                    size_t reads)
{
    *rationed = (struct rationed_memory){{rationed_read}, source, reads, 0};
    return &rationed->memory;
}
