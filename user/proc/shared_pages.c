#include "proc/shared_pages.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/util.h"
#include "proc/pagemap.h"
#include "proc/procfs.h"

#define BLOCK_PAGES 32
#define BLOCK_SLOTS 4096
#define BLOCK_LIFETIME (250 * MILLISECOND)

struct open_file {
    const char *name;
    pid_t tid; /* 0 when it has not been opened */
    int fd;
};

static _Thread_local struct open_file pagemap = {"pagemap", 0, -1}, mem = {"mem", 0, -1};
static _Thread_local unsigned depth;
/* The top half of a block's key, and a bit for each of its pages. All workers use it. */
static _Atomic uint64_t blocks[BLOCK_SLOTS];

static void close_file(struct open_file *file)
{
    cleanup_close(&file->fd);
    *file = (struct open_file){file->name, 0, -1};
}

void shared_pages_begin(void)
{
    depth++;
}

void shared_pages_end(void)
{
    if (--depth)
        return;
    close_file(&pagemap);
    close_file(&mem);
}

static bool read_file(struct open_file *file, pid_t tid, uint64_t offset, void *buffer, size_t size)
{
    shared_pages_begin();
    if (file->tid != tid) {
        close_file(file);
        *file = (struct open_file){file->name, tid, procfs_open(tid, file->name, O_RDONLY)};
    }
    bool is_whole = file->fd >= 0 && pread(file->fd, buffer, size, (off_t)offset) == (ssize_t)size;
    shared_pages_end();
    return is_whole;
}

static uint32_t read_block(pid_t tid, uint64_t block)
{
    uint64_t entries[BLOCK_PAGES];
    if (!read_file(&pagemap, tid, block * sizeof(entries), entries, sizeof(entries)))
        return 0;
    uint32_t shared = 0;
    for (size_t i = 0; i < BLOCK_PAGES; i++)
        if ((entries[i] & (PAGE_PRESENT | PAGE_OF_FILE | PAGE_EXCLUSIVE)) == PAGE_PRESENT)
            shared |= UINT32_C(1) << i;
    return shared;
}

static bool is_shared(pid_t tid, uint64_t page, uint64_t now)
{
    const uint64_t parts[] = {tid, page / BLOCK_PAGES, now / BLOCK_LIFETIME};
    uint64_t key = hash_bytes(parts, sizeof(parts));
    uint64_t block = blocks[key % BLOCK_SLOTS];
    if (block >> 32 != key >> 32)
        blocks[key % BLOCK_SLOTS] = block = key >> 32 << 32 | read_block(tid, page / BLOCK_PAGES);
    return block >> page % BLOCK_PAGES & 1;
}

struct page_run shared_pages_run(pid_t tid, uint64_t address, size_t size)
{
    uint64_t page_size = getpagesize(), now = clock_now();
    struct page_run run = {page_size - address % page_size,
                           is_shared(tid, address / page_size, now)};
    while (run.size < size &&
           is_shared(tid, (address + run.size) / page_size, now) == run.is_shared)
        run.size += page_size;
    run.size = MIN(run.size, size);
    return run;
}

bool shared_pages_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    return read_file(&mem, tid, address, buffer, size);
}
