#include "proc/footprint.h"

#include <string.h>

#include "base/array.h"
#include "base/util.h"

/* Copying so much more costs less than another range. It is under a page, so all of it is mapped.
 */
#define GAP_MOST 512
#define KEPT_RANGES_MOST 32
#define BYTES_MOST (16 * MIB)
#define FEW_RANGES 64

static uint64_t end_of(const struct footprint_range *range)
{
    return range->address + range->size;
}

static bool absorb(struct footprint_range *range, uint64_t address, size_t size)
{
    if (address < range->address || address > end_of(range) + GAP_MOST)
        return false;
    range->size = MAX(end_of(range), address + size) - range->address;
    return true;
}

bool footprint_peek(const struct footprint *footprint, uint64_t address, void *buffer, size_t size)
{
    const struct footprint_range *range = footprint->ranges;
    size_t count = array_length(footprint->ranges);
    for (size_t half; (half = count / 2); count -= half)
        range += range[half].address <= address ? half : 0;
    if (!count || address < range->address || address > end_of(range) ||
        size > end_of(range) - address)
        return false;
    memcpy(buffer, footprint->bytes + range->offset + (address - range->address), size);
    return true;
}

static bool noted_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct footprint *footprint = CONTAINER_OF(memory, struct footprint, memory);
    if (!footprint_peek(footprint, address, buffer, size)) {
        if (!memory_read(footprint->behind, address, buffer, size))
            return false;
        footprint->has_strayed = true;
    }
    if (!array_length(footprint->reads) || !absorb(&array_last(footprint->reads), address, size))
        array_push(footprint->reads, (struct footprint_range){address, size, 0});
    return true;
}

void footprint_init(struct footprint *footprint)
{
    *footprint = (struct footprint){.memory.read = noted_read};
}

void footprint_deinit(struct footprint *footprint)
{
    array_free(footprint->reads);
    array_free(footprint->ranges);
    array_free(footprint->bytes);
}

void footprint_clear(struct footprint *footprint)
{
    array_clear(footprint->ranges);
}

struct memory *footprint_begin(struct footprint *footprint, struct memory *behind)
{
    array_clear(footprint->reads);
    footprint->behind = behind;
    footprint->has_strayed = false;
    return &footprint->memory;
}

static int by_address(const void *a, const void *b)
{
    const struct footprint_range *one = a, *other = b;
    return COMPARE(one->address, other->address);
}

/* For the usual few, qsort would cost as much as the copy. */
static void sort_ranges(struct footprint_range *ranges)
{
    if (array_length(ranges) > FEW_RANGES) {
        array_sort(ranges, by_address);
        return;
    }
    for (size_t i = 1; i < array_length(ranges); i++) {
        struct footprint_range range = ranges[i];
        size_t place = i;
        for (; place > 0 && ranges[place - 1].address > range.address; place--)
            ranges[place] = ranges[place - 1];
        ranges[place] = range;
    }
}

bool footprint_plan(struct footprint *footprint)
{
    if (array_length(footprint->ranges) > KEPT_RANGES_MOST)
        array_clear(footprint->ranges);
    array_each(read, footprint->reads)
        array_push(footprint->ranges, *read);
    sort_ranges(footprint->ranges);
    struct footprint_range *ranges = footprint->ranges;
    size_t count = 0, size = 0;
    array_each(range, ranges) {
        if (!count || !absorb(&ranges[count - 1], range->address, range->size))
            ranges[count++] = *range;
    }
    for (size_t i = 0; i < count; size += ranges[i++].size)
        ranges[i].offset = size;
    array_resize(footprint->ranges, size <= BYTES_MOST ? count : 0);
    array_resize(footprint->bytes, MIN(size, BYTES_MOST));
    return size <= BYTES_MOST;
}
