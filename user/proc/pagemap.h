/* Where a process's pages are, so that a bulk read need bring none into memory. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

enum page_place {
    PLACE_NONE, /* untouched, or a file's */
    PLACE_MEMORY,
    PLACE_SWAP,
};

#define PAGEMAP_BLOCK_PAGES 128

struct pagemap {
    int fd;
    uint64_t page_size;
    uint64_t block; /* the one in `entries` */
    uint64_t entries[PAGEMAP_BLOCK_PAGES];
};

/* With pid 0, and where /proc does not tell, every page counts as in memory. */
void pagemap_init(struct pagemap *map, pid_t pid);
void pagemap_deinit(struct pagemap *map);
/* Keeps the answers for the pages around it. */
enum page_place pagemap_place(struct pagemap *map, uint64_t address);
/* For a page far from any other that is asked about. */
enum page_place pagemap_place_alone(const struct pagemap *map, uint64_t address);
