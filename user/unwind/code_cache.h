/* Code objects by identity, each read once. One cache serves every process. */
#pragma once

#include "cpython/code.h"
#include "snapshot.h"

struct code_cache;

struct code_cache *code_cache_create(void);
void code_cache_destroy(struct code_cache *cache);
DEFINE_CLEANUP(struct code_cache, code_cache_destroy)

struct py_frame {
    const struct frame_copy *copy;
    const struct py_code *code; /* NULL when what is at its address is no longer what was there */
    uint64_t identity;
    /* The outermost frame of its evaluator call: it was called from C. Always so up to 3.10. */
    bool is_entry;
};

/* A snapshot, and where its code objects can be read if it does not carry them. */
struct code_context {
    const struct py_runtime *runtime;
    const struct snapshot *snapshot;
    struct memory *live;
};

/* Fills in each frame's code and identity from its copy, with at most one job on the live memory.
 * The code lasts until code_cache_trim. */
void code_cache_resolve(struct code_cache *cache, const struct code_context *context,
                        struct py_frame *frames, size_t count);

/* Drops what has gone unused, now and then, and everything if the cache has outgrown its limit.
 * Says whether it may have dropped anything. */
bool code_cache_trim(struct code_cache *cache, uint64_t now);
