/* Sorting and searching tables of ranges. */
#include "elf/ranges.h"

#include "base/array.h"
#include "base/util.h"

static int compare_ranges(const void *a, const void *b)
{
    const struct range *left = a, *right = b;
    return COMPARE(left->start, right->start) ?: COMPARE(left->value, right->value);
}

void ranges_sort(struct range *ranges)
{
    array_sort(ranges, compare_ranges);
}

static size_t count_starting_before(const struct range *ranges, uint64_t address)
{
    size_t low = 0;
    for (size_t high = array_length(ranges); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_find(const struct range *ranges, uint64_t address)
{
    size_t count = count_starting_before(ranges, address + 1);
    if (count == 0)
        return NULL;
    const struct range *range = &ranges[count_starting_before(ranges, ranges[count - 1].start)];
    return address < range->end ? range : NULL;
}
