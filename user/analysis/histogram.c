#include "analysis/histogram.h"

#include "base/array.h"
#include "base/util.h"

/* A bucket holds the values that agree in this many leading bits. */
#define KEPT_BITS 6

static uint64_t bucket_width(uint64_t value)
{
    int bits = 64 - __builtin_clzll(value | 1);
    return UINT64_C(1) << MAX(bits - KEPT_BITS, 0);
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
    map_add(&histogram->buckets, value & ~(bucket_width(value) - 1), 1);
    histogram->least = histogram->count ? MIN(histogram->least, value) : value;
    histogram->most = MAX(histogram->most, value);
    histogram->count++;
}

static int by_key(const void *a, const void *b)
{
    const struct map_entry *left = a, *right = b;
    return COMPARE(left->key, right->key);
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    AUTO_ARRAY struct map_entry *buckets = NULL;
    for (size_t i = 0; i < map_length(&histogram->buckets); i++)
        array_push(buckets, histogram->buckets.entries[i]);
    array_sort(buckets, by_key);
    uint64_t rank = (histogram->count * percent + 99) / 100, seen = 0;
    array_each(bucket, buckets) {
        seen += bucket->value;
        uint64_t middle = bucket->key + bucket_width(bucket->key) / 2;
        if (seen >= rank && rank < histogram->count)
            return MIN(MAX(middle, histogram->least), histogram->most);
    }
    return histogram->most;
}

void histogram_free(struct histogram *histogram)
{
    map_free(&histogram->buckets);
}
