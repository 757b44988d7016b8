#include "proc/pagemap.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "proc/procfs.h"

void pagemap_init(struct pagemap *map, pid_t pid)
{
    map->fd = pid ? procfs_open(pid, "pagemap", O_RDONLY) : -1;
    map->page_size = getpagesize();
    map->block = UINT64_MAX;
}

void pagemap_deinit(struct pagemap *map)
{
    cleanup_close(&map->fd);
}

static void read_entries(const struct pagemap *map, uint64_t page, uint64_t *entries, size_t count)
{
    size_t size = count * sizeof(*entries);
    if (pread(map->fd, entries, size, (off_t)(page * sizeof(*entries))) != (ssize_t)size)
        memset(entries, 0, size);
}

static enum page_place place_of(uint64_t entry)
{
    if (entry & PAGE_OF_FILE)
        return PLACE_NONE;
    return entry & PAGE_PRESENT ? PLACE_MEMORY : entry & PAGE_SWAPPED ? PLACE_SWAP : PLACE_NONE;
}

enum page_place pagemap_place(struct pagemap *map, uint64_t address)
{
    if (map->fd < 0)
        return PLACE_MEMORY;
    uint64_t page = address / map->page_size, block = page / PAGEMAP_BLOCK_PAGES;
    if (block != map->block)
        read_entries(map, block * PAGEMAP_BLOCK_PAGES, map->entries, PAGEMAP_BLOCK_PAGES);
    map->block = block;
    return place_of(map->entries[page % PAGEMAP_BLOCK_PAGES]);
}

enum page_place pagemap_place_alone(const struct pagemap *map, uint64_t address)
{
    if (map->fd < 0)
        return PLACE_MEMORY;
    uint64_t entry;
    read_entries(map, address / map->page_size, &entry, 1);
    return place_of(entry);
}
