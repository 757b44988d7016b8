#include "heap/pools.h"

#include "base/util.h"
#include "cpython/pool_header.h"

#define SLICE_SPAN (64 * KIB)
#define SEGMENT_SLICES (SEGMENT_ALIGNMENT / SLICE_SPAN)
#define SEGMENT_SIZE_MOST (UINT64_C(1) << 42)
#define HUGE_BLOCK_SIZE (UINT32_C(1) << 31) /* stands for any that is larger */
#define LIST_FLAGS UINT64_C(3)
#define CAPACITY_MOST (UINT16_MAX + 1)

/* mi_segment_t and mi_page_t of mimalloc 2.1.2, which CPython has had since 3.13. */
struct segment_header {
    uint64_t origin[4];
    uint64_t size;
    uint64_t masks_and_links[21];
    uint64_t pages_used, cookie, all_slices, header_slices, kind, slices, thread;
};

struct slice {
    uint32_t count, offset;
    uint16_t flags, capacity, reserved, more_flags;
    uint64_t free;
    uint32_t used, block_size;
    uint64_t local_free, foreign_free;
};

/* From 3.10, unless it was built without the radix tree; and before. */
static const uint64_t POOL_SIZES[] = {16 * KIB, 4 * KIB};
/* sizeof(mi_page_t), without the GIL and with it. */
static const uint64_t SLICE_SIZES[] = {96, 80};

static bool adopt_header(const struct pool_header *header, struct byte_range extent,
                         struct pool *pool)
{
    uint64_t size = pool_block_size(header);
    if (!is_pool(header, extent.end - extent.start) || header->next_offset < sizeof(*header) ||
        (header->next_offset - sizeof(*header)) % size)
        return false;
    *pool = (struct pool){.extent = extent,
                          .first = extent.start + sizeof(*header),
                          .block_size = size,
                          .capacity = (header->next_offset - sizeof(*header)) / size,
                          .used = header->used,
                          .free_lists = {header->free_block}};
    return pool->used <= pool->capacity;
}

bool pymalloc_read_pool(struct bulk_memory *bulk, uint64_t address, struct pool *pool)
{
    struct pool_header header;
    if (!bulk_read(bulk, address, &header, sizeof(header)))
        return false;
    for (size_t i = 0; i < COUNT_OF(POOL_SIZES); i++)
        if (address % POOL_SIZES[i] == 0 &&
            adopt_header(&header, (struct byte_range){address, address + POOL_SIZES[i]}, pool))
            return true;
    return false;
}

/* False unless it is the first of a span. */
static bool read_slice(struct bulk_memory *bulk, const struct segment *segment, struct slice *slice)
{
    uint64_t address = segment->extent.start + sizeof(struct segment_header) +
                       segment->next_slice * segment->slice_size;
    return bulk_read(bulk, address, slice, sizeof(*slice)) && slice->count && !slice->offset &&
           (segment->next_slice + slice->count) * SLICE_SPAN <=
               segment->extent.end - segment->extent.start;
}

bool mimalloc_read_segment(struct bulk_memory *bulk, uint64_t address, struct segment *segment)
{
    struct segment_header header;
    if (address % SEGMENT_ALIGNMENT || !bulk_read(bulk, address, &header, sizeof(header)) ||
        header.size > SEGMENT_SIZE_MOST || header.size / SLICE_SPAN != header.all_slices ||
        header.slices > SEGMENT_SLICES || !header.header_slices ||
        header.header_slices >= header.slices)
        return false;
    for (size_t i = 0; i < COUNT_OF(SLICE_SIZES); i++) {
        *segment = (struct segment){{address, address + header.size},
                                    header.pages_used > 0,
                                    SLICE_SIZES[i],
                                    header.header_slices,
                                    header.slices};
        if (read_slice(bulk, segment, &(struct slice){0}))
            return true;
    }
    return false;
}

/* mimalloc staggers the starts of its pages, to spread them over the CPU's cache. */
static uint64_t stagger(uint64_t block_size)
{
    return block_size <= 64 ? 3 * block_size : block_size <= 512 ? block_size : 0;
}

static bool adopt_slice(const struct slice *slice, uint64_t start, struct pool *pool)
{
    uint64_t span = slice->count * SLICE_SPAN;
    uint64_t size = slice->block_size >= HUGE_BLOCK_SIZE ? span : slice->block_size;
    *pool = (struct pool){.extent = {start, start + span},
                          .first = start + stagger(size),
                          .block_size = size,
                          .capacity = slice->capacity,
                          .used = slice->used,
                          .free_lists = {slice->free, slice->local_free},
                          .foreign_list = slice->foreign_free & ~LIST_FLAGS};
    return size >= sizeof(uint64_t) && pool->used && pool->used <= pool->capacity &&
           stagger(size) + pool->capacity * size <= span;
}

bool mimalloc_next_pool(struct bulk_memory *bulk, struct segment *segment, struct pool *pool)
{
    while (segment->is_in_use && segment->next_slice < segment->slices) {
        uint64_t start = segment->extent.start + segment->next_slice * SLICE_SPAN;
        struct slice slice;
        bool is_span = read_slice(bulk, segment, &slice);
        segment->next_slice += is_span ? slice.count : 1;
        if (is_span && adopt_slice(&slice, start, pool))
            return true;
    }
    return false;
}

/* Sets the bit of each block in the list, and counts them. It ends where the list goes astray. */
static uint32_t mark_free(struct bulk_memory *bulk, const struct pool *pool, uint64_t block,
                          uint8_t *bits)
{
    for (uint32_t count = 0;; count++, block = bulk_word(bulk, block)) {
        uint64_t offset = block - pool->first, index = offset / pool->block_size;
        if (index >= pool->capacity || offset % pool->block_size ||
            bits[index / 8] >> index % 8 & 1)
            return count;
        bits[index / 8] |= 1 << index % 8;
    }
}

uint64_t pool_blocks_in_use(struct bulk_memory *bulk, const struct pool *pool)
{
    if (!pool->foreign_list)
        return pool->used;
    uint8_t bits[CAPACITY_MOST / 8] = {0};
    uint32_t freed = mark_free(bulk, pool, pool->foreign_list, bits);
    return pool->used - MIN(freed, pool->used);
}

bool pool_each_block(struct bulk_memory *bulk, const struct pool *pool,
                     bool (*visit)(void *context, uint64_t address, uint64_t size), void *context)
{
    if (!pool->used)
        return true;
    uint8_t bits[CAPACITY_MOST / 8];
    memset(bits, 0, pool->capacity / 8 + 1);
    for (size_t i = 0; i < COUNT_OF(pool->free_lists); i++)
        mark_free(bulk, pool, pool->free_lists[i], bits);
    mark_free(bulk, pool, pool->foreign_list, bits);
    for (uint64_t i = 0; i < pool->capacity; i++)
        if (!(bits[i / 8] >> i % 8 & 1) &&
            !visit(context, pool->first + i * pool->block_size, pool->block_size))
            return false;
    return true;
}
