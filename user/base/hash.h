/* xxHash, inlined. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Multiplying by this spreads a number over the high bits of a word. */
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}
