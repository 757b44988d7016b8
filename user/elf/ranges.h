/* Address ranges, each with a value, sorted for look-up. A table is an array (base/array.h). */
#pragma once

#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint64_t value;
};

/* By start, then by value. */
void ranges_sort(struct range *ranges);
/* Of the ranges that start last at or before `address`, the first; NULL unless it holds it. */
const struct range *ranges_find(const struct range *ranges, uint64_t address);
