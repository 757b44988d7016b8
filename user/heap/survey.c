/* Goes up through the resident pages, and at each asks the allocators whether something of theirs
 * starts there. What one recognises is skipped, so data inside it is never taken for a header. */
#include "heap/survey.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "heap/c_heap.h"
#include "heap/pools.h"
#include "heap/residence.h"

#define POOL_BLOCK_MOST 512
#define FAST_CHUNK_LEAST 32
#define DATA_MOST (4 * MIB)
#define CLAIMED_MOST (UINT64_C(1) << 42)

typedef bool visit_block(void *context, uint64_t address, uint64_t size);

struct survey {
    struct bulk_memory *bulk;
    struct page_chart chart;
    struct rss rss;        /* without the parts that the chart gives */
    uint64_t *pools;       /* array: where pymalloc's pools and mimalloc's segments start */
    struct c_heap *heaps;  /* array */
    uint64_t segments_end; /* of those that are charted. Disused ones may overlap */
    uint64_t claimable;    /* bounds the time that false sizes take */
    /* All of these are resident bytes. */
    uint64_t pools_used, malloc_free;
    uint64_t claimed[OWNERS];
};

static void add_pool(struct survey *survey, const struct pool *pool)
{
    page_chart_assign(&survey->chart, pool->extent, OWNER_POOLS, pool->block_size);
    uint64_t blocks = pool_blocks_in_use(survey->bulk, pool);
    struct byte_range handed_out = {pool->first, pool->first + pool->capacity * pool->block_size};
    uint64_t resident = page_chart_count(&survey->chart, handed_out, OWNER_POOLS);
    survey->rss.pools_in_use += blocks * pool->block_size;
    /* What is absent is untouched and so mostly free, unless it is in swap. */
    if (survey->rss.swapped && blocks)
        survey->pools_used += resident * blocks / pool->capacity;
    else
        survey->pools_used += MIN(resident, blocks * pool->block_size);
}

/* These give the address at which to go on, or 0 if nothing of theirs starts at `room`. */

static uint64_t try_pymalloc(struct survey *survey, struct byte_range room)
{
    struct pool pool;
    if (!pymalloc_read_pool(survey->bulk, room.start, &pool))
        return 0;
    add_pool(survey, &pool);
    array_push(survey->pools, room.start);
    return pool.extent.end;
}

static uint64_t try_mimalloc(struct survey *survey, struct byte_range room)
{
    struct segment segment;
    if (!mimalloc_read_segment(survey->bulk, room.start, &segment) || segment.extent.end > room.end)
        return 0;
    struct byte_range fresh = {MAX(room.start, survey->segments_end), segment.extent.end};
    page_chart_assign(&survey->chart, fresh, OWNER_POOLS, 0);
    survey->segments_end = MAX(survey->segments_end, fresh.end);
    for (struct pool pool; mimalloc_next_pool(survey->bulk, &segment, &pool);)
        add_pool(survey, &pool);
    array_push(survey->pools, room.start);
    return segment.is_in_use ? segment.extent.end : room.start + BULK_PAGE_SIZE;
}

static bool add_chunk(void *context, struct byte_range chunk, enum chunk_state state)
{
    struct survey *survey = context;
    if (state == CHUNK_FREE) {
        survey->rss.malloc_free += chunk.end - chunk.start;
        survey->malloc_free += page_chart_count(&survey->chart, chunk, OWNER_MALLOC);
    } else if (state == CHUNK_UNSURE) {
        survey->rss.unsure += page_chart_count(&survey->chart, chunk, OWNER_MALLOC);
    } else {
        survey->rss.malloc_in_use += chunk.end - chunk.start;
    }
    return bulk_goes_on(survey->bulk);
}

static bool add_fast_chunk(void *context, struct byte_range chunk, enum chunk_state state)
{
    struct survey *survey = context;
    survey->rss.malloc_in_use -= MIN(survey->rss.malloc_in_use, chunk.end - chunk.start);
    return add_chunk(context, chunk, state);
}

static uint64_t add_heap(struct survey *survey, const struct c_heap *heap)
{
    page_chart_assign(&survey->chart, heap->extent, OWNER_MALLOC, 0);
    c_heap_each_chunk(survey->bulk, &survey->chart, heap,
                      (struct chunk_visitor){add_chunk, survey});
    array_push(survey->heaps, *heap);
    return heap->extent.end;
}

static uint64_t try_malloc(struct survey *survey, struct byte_range room)
{
    struct c_heap heap;
    return c_heap_find_mapped(survey->bulk, room, &heap) ? add_heap(survey, &heap) : 0;
}

/* An arena that was given back under the survey would otherwise be nobody's. */
static uint64_t try_released(struct survey *survey, struct byte_range room)
{
    if (!bulk_was_released(survey->bulk, room.start))
        return 0;
    page_chart_set(&survey->chart, room.start, OWNER_NONE);
    survey->rss.total -= MIN(survey->rss.total, BULK_PAGE_SIZE);
    return room.start + BULK_PAGE_SIZE;
}

static void survey_region(struct survey *survey, struct byte_range room)
{
    while ((room.start = page_chart_next(&survey->chart, room.start, room.end)) < room.end &&
           bulk_goes_on(survey->bulk)) {
        uint64_t next = try_mimalloc(survey, room);
        if (!next && page_chart_at(&survey->chart, room.start).owner == OWNER_UNKNOWN)
            next = try_pymalloc(survey, room) ?: try_malloc(survey, room) ?: try_released(survey, room);
        room.start = next ?: room.start + BULK_PAGE_SIZE;
    }
}

/* A core does not name it. Without ASLR it may have merged with the program's data before it. */
static bool find_main_heap(struct survey *survey, const struct mapping *first,
                           struct byte_range room, struct c_heap *heap)
{
    struct bulk_memory *bulk = survey->bulk;
    if (!bulk->is_live)
        return c_heap_find_main(bulk, room, heap);
    uint64_t end = text_equal(first->path, "[heap]") ? MIN(room.end, room.start + DATA_MOST) : 0;
    for (; room.start < end; room.start += BULK_PAGE_SIZE)
        if (c_heap_find_main(bulk, room, heap) || bulk_is_swapped(bulk, room.start))
            return true;
    return false;
}

static bool is_anonymous(const struct mapping *mapping)
{
    return mapping->writable && !mapping->inode;
}

/* madvise and fork split what an allocator took at once into several mappings. */
static const struct mapping *last_of_region(const struct mapping *first, const struct mapping *end)
{
    const struct mapping *last = first;
    while (last + 1 < end && is_anonymous(last + 1) && last[1].start == last->end &&
           text_equal(last[1].path, first->path))
        last++;
    return last;
}

static void survey_regions(struct survey *survey)
{
    const struct mapping *mappings = survey->bulk->space->mappings;
    bool has_main_heap = false;
    for (size_t i = 0, count = array_length(mappings); i < count; i++) {
        const struct mapping *first = &mappings[i];
        if (!is_anonymous(first))
            continue;
        i = last_of_region(first, mappings + count) - mappings;
        struct byte_range region = {first->start, mappings[i].end};
        struct c_heap heap;
        survey->claimable = MIN(survey->claimable + 2 * (region.end - region.start), CLAIMED_MOST);
        bool is_main_heap = !has_main_heap && find_main_heap(survey, first, region, &heap);
        has_main_heap |= is_main_heap;
        if (is_main_heap)
            add_heap(survey, &heap);
        else
            survey_region(survey, region);
    }
}

struct survey *survey_take(struct bulk_memory *bulk)
{
    struct survey *survey = xcalloc(1, sizeof(*survey));
    survey->bulk = bulk;
    page_chart_init(&survey->chart);
    residence_read(bulk, &survey->chart, &survey->rss);
    survey_regions(survey);
    uint64_t steps = survey->chart.bytes[OWNER_MALLOC] / FAST_CHUNK_LEAST;
    array_each(heap, survey->heaps)
        c_heap_each_fast_chunk(bulk, heap, &steps, (struct chunk_visitor){add_fast_chunk, survey});
    residence_find_stacks(bulk, &survey->chart);
    return survey;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    page_chart_deinit(&survey->chart);
    array_free(survey->pools);
    array_free(survey->heaps);
    free(survey);
}

/* Moves up to `wanted` bytes out of what is `left`. */
static uint64_t take(uint64_t *left, uint64_t wanted)
{
    uint64_t taken = MIN(*left, wanted);
    *left -= taken;
    return taken;
}

static void claim_pages(struct survey *survey, struct byte_range extent)
{
    for (uint64_t page = extent.start;
         (page = page_chart_next(&survey->chart, page, extent.end)) < extent.end;
         page += BULK_PAGE_SIZE)
        survey->claimed[page_chart_at(&survey->chart, page).owner] +=
            MIN(page + BULK_PAGE_SIZE, extent.end) - MAX(page, extent.start);
}

void survey_claim(struct survey *survey, uint64_t address, uint64_t size)
{
    struct charted_page page = page_chart_at(&survey->chart, address);
    uint64_t block_size = page.block_words * sizeof(uint64_t);
    if (!size || size > UINT64_MAX / 2 || address > UINT64_MAX / 4)
        return;
    /* A larger size than the block's comes of a change under the walk. */
    size = block_size ?: page.owner == OWNER_MALLOC ? chunk_size_for(size) : size;
    if (size <= BULK_PAGE_SIZE)
        survey->claimed[page.owner] += size;
    else
        claim_pages(survey, (struct byte_range){address, address + take(&survey->claimable, size)});
}

/* The walk comes after the survey, so in a busy process it may claim blocks that were free. */
struct rss survey_rss(const struct survey *survey)
{
    struct rss rss = survey->rss;
    uint64_t *parts = rss.parts, left[OWNERS], objects[OWNERS];
    memcpy(left, survey->chart.bytes, sizeof(left));
    for (enum owner owner = OWNER_UNKNOWN; owner < OWNERS; owner++) {
        objects[owner] = take(&left[owner], survey->claimed[owner]);
        parts[RSS_OBJECTS] += objects[owner];
    }
    parts[RSS_POOLS_OTHER] = take(
        &left[OWNER_POOLS], survey->pools_used - MIN(survey->pools_used, objects[OWNER_POOLS]));
    parts[RSS_POOLS_FREE] = left[OWNER_POOLS];
    parts[RSS_C_FREE] = take(&left[OWNER_MALLOC], survey->malloc_free);
    parts[RSS_C_USED] = left[OWNER_MALLOC];
    parts[RSS_STACKS] = left[OWNER_STACK];
    rss.unsure = MIN(rss.unsure, parts[RSS_C_USED]);
    uint64_t known = 0;
    for (enum rss_part part = 0; part < RSS_PARTS; part++)
        known += parts[part];
    rss.total = MAX(rss.total, known);
    parts[RSS_OTHER] = rss.total - known;
    return rss;
}

static bool each_block_at(struct bulk_memory *bulk, uint64_t address, visit_block *visit,
                          void *context)
{
    struct pool pool;
    struct segment segment;
    if (!mimalloc_read_segment(bulk, address, &segment))
        return !pymalloc_read_pool(bulk, address, &pool) ||
               pool_each_block(bulk, &pool, visit, context);
    while (mimalloc_next_pool(bulk, &segment, &pool))
        if (!pool_each_block(bulk, &pool, visit, context))
            return false;
    return true;
}

void survey_each_block(struct survey *survey, visit_block *visit, void *context)
{
    bulk_forget(survey->bulk);
    array_each(address, survey->pools)
        if (!each_block_at(survey->bulk, *address, visit, context))
            return;
}

struct block_visitor {
    visit_block *visit;
    void *context;
    uint64_t ignored_size; /* or less */
};

static bool offer_chunk(void *context, struct byte_range chunk, enum chunk_state state)
{
    const struct block_visitor *visitor = context;
    struct byte_range payload = chunk_payload(chunk);
    return state != CHUNK_IN_USE || payload.end - payload.start <= visitor->ignored_size ||
           visitor->visit(visitor->context, payload.start, payload.end - payload.start);
}

void survey_each_chunk(struct survey *survey, visit_block *visit, void *context)
{
    struct block_visitor visitor = {visit, context, survey->pools ? POOL_BLOCK_MOST : 0};
    bulk_forget(survey->bulk);
    array_each(heap, survey->heaps) {
        struct c_heap now = *heap;
        /* A chunk of its own may have been unmapped since. */
        if (heap->kind != HEAP_MAIN && !c_heap_find_mapped(survey->bulk, heap->extent, &now))
            continue;
        if (!c_heap_each_chunk(survey->bulk, &survey->chart, &now,
                               (struct chunk_visitor){offer_chunk, &visitor}))
            return;
    }
}
