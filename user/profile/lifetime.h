/* Over which part of a merged profile something was seen. */
#pragma once

#include <stdint.h>

#include "base/util.h"

/* The starts of the first and the last window, both 0 if there is none. Files that have no date
 * are numbered from 1. */
struct lifetime {
    uint64_t first, last;
};

static inline void lifetime_extend(struct lifetime *lifetime, struct lifetime more)
{
    lifetime->first = MIN(lifetime->first ?: more.first, more.first ?: lifetime->first);
    lifetime->last = MAX(lifetime->last, more.last);
}

/* Extends the `index`th of an array, which grows as needed. */
void lifetimes_extend(struct lifetime **lifetimes, size_t index, struct lifetime more);
