/* Counts lengths of time, in bounded memory, and gives their quantiles to within 2%. */
#pragma once

#include "base/map.h"

/* A zeroed struct is empty. */
struct histogram {
    struct map buckets; /* the least value in a bucket -> how many it has */
    uint64_t count;
    uint64_t least, most; /* exact */
};

void histogram_add(struct histogram *histogram, uint64_t value);
/* The least value that `percent` of all are at or below; 0 when it is empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
void histogram_free(struct histogram *histogram);
