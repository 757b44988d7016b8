/* Code objects by identity, each read once. One cache serves every process. */
#pragma once

#include "cpython/code.h"
#include "snapshot.h"

struct code_cache;

struct code_cache *code_cache_create(void);
void code_cache_destroy(struct code_cache *cache);
DEFINE_CLEANUP(struct code_cache, code_cache_destroy)

/* Where a snapshot's code objects can be read, if it does not carry them. */
struct code_source {
    const struct py_runtime *runtime;
    const struct snapshot *snapshot;
    struct memory *live;
};

/* The code of `frame`; NULL when what is at its address now is not what was there at the snapshot.
 * Gives a frame whose code was not resident the `*identity` that it has now. The result lasts until
 * code_cache_trim. */
const struct py_code *code_cache_get(struct code_cache *cache, const struct code_source *source,
                                     const struct frame_copy *frame, uint64_t *identity);

/* Drops what has gone unused, now and then, and everything if the cache has outgrown its limit.
 * Says whether it may have dropped anything. */
bool code_cache_trim(struct code_cache *cache, uint64_t now);
