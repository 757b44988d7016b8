#include "proc/memory.h"

#include <errno.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/util.h"
#include "proc/procfs.h"

static bool read_through(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    if (got >= 0 && (size_t)got != size)
        errno = EFAULT;
    return got >= 0 && (size_t)got == size;
}

bool live_memory_change_reader(struct live_memory *live)
{
    AUTO_ARRAY pid_t *threads = procfs_threads(live->pid);
    array_each(tid, threads) {
        char byte;
        /* A thread that has exited has no address space to fault in. */
        if (*tid != live->reader && (read_through(*tid, 0, &byte, 1) || errno != ESRCH)) {
            live->reader = *tid;
            return true;
        }
    }
    errno = ESRCH;
    return false;
}

static bool live_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct live_memory *live = CONTAINER_OF(memory, struct live_memory, memory);
    if (read_through(live->reader, address, buffer, size))
        return true;
    return errno == ESRCH && live_memory_change_reader(live) &&
           read_through(live->reader, address, buffer, size);
}

void live_memory_init(struct live_memory *live, pid_t pid)
{
    *live = (struct live_memory){.memory.read = live_read, .pid = pid, .reader = pid};
}

static bool rationed_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct rationed_memory *rationed = CONTAINER_OF(memory, struct rationed_memory, memory);
    if (rationed->reads_left == 0) {
        errno = EFAULT;
        return false;
    }
    rationed->reads_left--;
    return memory_read(rationed->source, address, buffer, size);
}

struct memory *rationed_memory_init(struct rationed_memory *rationed, struct memory *source,
                                    size_t reads)
{
    *rationed = (struct rationed_memory){{rationed_read}, source, reads};
    return &rationed->memory;
}
