/* Allows a burst of events, and then one for each interval. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"

struct bucket_rate {
    uint32_t burst;
    uint64_t interval;
};

/* A zeroed one is full. */
struct token_bucket {
    uint64_t full_at;
};

static inline bool bucket_has_token(struct token_bucket bucket, struct bucket_rate rate,
                                    uint64_t now)
{
    return bucket.full_at <= now + (rate.burst - 1) * rate.interval;
}

static inline bool bucket_take(struct token_bucket *bucket, struct bucket_rate rate, uint64_t now)
{
    if (!bucket_has_token(*bucket, rate, now))
        return false;
    bucket->full_at = MAX(bucket->full_at, now) + rate.interval;
    return true;
}
