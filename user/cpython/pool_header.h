/* The start of a pool of pymalloc, which is the same in every version. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define POOL_SIZE_CLASSES 32
#define POOL_ALIGNMENT 16

struct pool_header {
    uint32_t used, padding;
    uint64_t free_block, next, previous;
    uint32_t arena, size_class, next_offset, last_offset;
};

static inline uint64_t pool_block_size(const struct pool_header *header)
{
    return ((uint64_t)header->size_class + 1) * POOL_ALIGNMENT;
}

static inline bool is_pool(const struct pool_header *header, uint64_t pool_size)
{
    return header->size_class < POOL_SIZE_CLASSES && header->next_offset <= pool_size &&
           header->last_offset == pool_size - pool_block_size(header);
}
