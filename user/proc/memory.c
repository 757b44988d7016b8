/* The memory of a live process, and a cache of pages or a ration in front of any memory. */
#include "proc/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/util.h"
#include "proc/procfs.h"

#define CACHE_PAGE_SIZE 4096
#define CACHE_SLOTS 256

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

struct cache_slot {
    uint64_t page;
    uint64_t generation;
    bool readable;
    char *bytes;
};

/* Direct-mapped: a collision costs one more read. */
struct page_cache {
    struct memory memory;
    struct memory *source;
    uint64_t generation;
    struct cache_slot slots[CACHE_SLOTS];
    /* Handed out anew in each generation, so that short walks keep to the same few. */
    char *buffers[CACHE_SLOTS];
    size_t buffers_used;
};

static char *take_buffer(struct page_cache *cache)
{
    char **buffer = &cache->buffers[cache->buffers_used++];
    if (!*buffer)
        *buffer = xrealloc(NULL, CACHE_PAGE_SIZE);
    return *buffer;
}

static const char *cached_page(struct page_cache *cache, uint64_t page)
{
    struct cache_slot *slot = &cache->slots[(page ^ (page / CACHE_SLOTS)) % CACHE_SLOTS];
    if (slot->generation != cache->generation)
        slot->bytes = take_buffer(cache);
    else if (slot->page == page && slot->readable)
        return slot->bytes;
    slot->readable =
        memory_read(cache->source, page * CACHE_PAGE_SIZE, slot->bytes, CACHE_PAGE_SIZE);
    slot->page = page;
    slot->generation = cache->generation;
    return slot->readable ? slot->bytes : NULL;
}

static bool cached_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct page_cache *cache = CONTAINER_OF(memory, struct page_cache, memory);
    if (size > CACHE_PAGE_SIZE)
        return memory_read(cache->source, address, buffer, size);
    for (size_t done = 0; done < size;) {
        const char *page = cached_page(cache, (address + done) / CACHE_PAGE_SIZE);
        /* A copy or a cut-off core may hold part of a page. */
        if (!page)
            return errno == EFAULT && memory_read(cache->source, address, buffer, size);
        size_t within = (address + done) % CACHE_PAGE_SIZE;
        size_t part = MIN(size - done, CACHE_PAGE_SIZE - within);
        memcpy((char *)buffer + done, page + within, part);
        done += part;
    }
    return true;
}

struct page_cache *page_cache_create(void)
{
    struct page_cache *cache = xcalloc(1, sizeof(*cache));
    cache->memory.read = cached_read;
    return cache;
}

void page_cache_destroy(struct page_cache *cache)
{
    for (size_t i = 0; cache && i < CACHE_SLOTS; i++)
        free(cache->buffers[i]);
    free(cache);
}

struct memory *page_cache_reset(struct page_cache *cache, struct memory *source)
{
    cache->source = source;
    cache->generation++;
    cache->buffers_used = 0;
    return &cache->memory;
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
