#include "dump/tick_view.h"

#include "base/array.h"
#include "base/util.h"
#include "proc/copied.h"
#include "wanted_blocks.h"

/* Far more than can be asked for, so that there is a choice. */
#define NEEDED_MOST (64UL * WANTED_BLOCKS_MOST)

struct needed_block {
    uint64_t address;
    size_t cost; /* how many new blocks its variable needed */
};

static void note_needed(struct tick_view *tick, uint64_t block)
{
    if (array_length(tick->needed) == NEEDED_MOST || map_find(&tick->is_needed, block))
        return;
    map_put(&tick->is_needed, block, 0);
    array_push(tick->needed, (struct needed_block){block, 0});
}

static bool read_blocks(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct tick_view *tick = CONTAINER_OF(memory, struct tick_view, memory);
    bool is_whole = true;
    for (size_t done = 0; done < size;) {
        size_t within = (address + done) % VALUE_BLOCK;
        size_t part = MIN(size - done, VALUE_BLOCK - within);
        const char *copy = map_get_pointer(&tick->copies, address + done - within);
        note_needed(tick, address + done - within);
        if (copy)
            memcpy((char *)buffer + done, copy + within, part);
        is_whole &= copy != NULL;
        done += part;
    }
    tick->has_missed |= !is_whole;
    return is_whole || memory_read(tick->view.fixed, address, buffer, size);
}

static bool vouch(struct py_view *view)
{
    struct tick_view *tick = CONTAINER_OF(view, struct tick_view, view);
    size_t cost = array_length(tick->needed) - tick->settled;
    cost += tick->is_for_attributes ? NEEDED_MOST : 0;
    while (tick->settled < array_length(tick->needed))
        tick->needed[tick->settled++].cost = cost;
    bool has_missed = tick->has_missed;
    tick->has_missed = false;
    return !has_missed;
}

void tick_view_init(struct tick_view *tick, const struct snapshot *snapshot, struct memory *live)
{
    *tick = (struct tick_view){{&tick->memory, live, vouch}, .memory = {read_blocks}};
    struct cursor ranges = snapshot_ranges(snapshot);
    for (const struct copied_range *range; (range = snapshot_next_range(&ranges));) {
        if (range->kind != RANGE_OBJECTS || range->address % VALUE_BLOCK)
            continue;
        for (size_t at = 0; at + VALUE_BLOCK <= range->size; at += VALUE_BLOCK)
            map_put_pointer(&tick->copies, range->address + at,
                            (const char *)range_bytes(range) + at);
    }
}

void tick_view_deinit(struct tick_view *tick)
{
    map_free(&tick->copies);
    map_free(&tick->is_needed);
    array_free(tick->needed);
}

static int compare_costs(const void *left, const void *right)
{
    const struct needed_block *a = left, *b = right;
    return COMPARE(a->cost, b->cost);
}

uint64_t *tick_view_wishes(struct tick_view *tick, const uint64_t *before)
{
    uint64_t *wishes = NULL;
    array_sort(tick->needed, compare_costs);
    array_each(block, tick->needed)
        array_push(wishes, block->address);
    array_each(address, before) {
        if (!map_find(&tick->is_needed, *address))
            array_push(wishes, *address);
    }
    if (array_length(wishes) > WANTED_BLOCKS_MOST)
        array_resize(wishes, WANTED_BLOCKS_MOST);
    return wishes;
}
