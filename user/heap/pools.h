/* Python's own allocators, known by their headers: pymalloc's pools, and the pages in mimalloc's
 * segments. Both are runs of blocks of one size, and are called pools here. */
#pragma once

#include "heap/page_chart.h"

struct pool {
    struct byte_range extent;
    uint64_t first; /* block */
    uint64_t block_size;
    uint32_t capacity; /* blocks that have ever been handed out or listed as free */
    uint32_t used;     /* with those in `foreign_list` */
    uint64_t free_lists[2];
    uint64_t foreign_list; /* of blocks that other threads have freed */
};

/* False when no pool of pymalloc starts there. */
bool pymalloc_read_pool(struct bulk_memory *bulk, uint64_t address, struct pool *pool);

#define SEGMENT_ALIGNMENT (UINT64_C(32) << 20)

struct segment {
    struct byte_range extent;
    bool is_in_use; /* else a part of its extent may be another's by now */
    uint64_t slice_size;
    uint64_t next_slice, slices;
};

/* False when no segment of mimalloc starts there. */
bool mimalloc_read_segment(struct bulk_memory *bulk, uint64_t address, struct segment *segment);
/* Gives its next pool in use; false after the last. */
bool mimalloc_next_pool(struct bulk_memory *bulk, struct segment *segment, struct pool *pool);

uint64_t pool_blocks_in_use(struct bulk_memory *bulk, const struct pool *pool);
/* For those in use. False once `visit` has given false. */
bool pool_each_block(struct bulk_memory *bulk, const struct pool *pool,
                     bool (*visit)(void *context, uint64_t address, uint64_t size), void *context);
