/* glibc's malloc, known by its headers: the main heap, threads' heaps, and chunks that are mapped
 * alone. */
#pragma once

#include "heap/page_chart.h"

#define CHUNK_OVERHEAD sizeof(uint64_t)

enum c_heap_kind {
    HEAP_MAIN,
    HEAP_OF_THREAD,
    HEAP_OF_ONE_CHUNK
};

struct c_heap {
    enum c_heap_kind kind;
    struct byte_range extent;
    uint64_t first; /* chunk */
    uint64_t arena; /* where the arena lies in this very heap; else 0 */
};

/* Whether such a heap starts at the page `room.start`. It ends within `room`. */
bool c_heap_find_main(struct bulk_memory *bulk, struct byte_range room, struct c_heap *heap);
bool c_heap_find_mapped(struct bulk_memory *bulk, struct byte_range room, struct c_heap *heap);

enum chunk_state {
    CHUNK_IN_USE, /* or in a fast bin, or in a thread's cache */
    CHUNK_FREE,
    CHUNK_UNSURE, /* a stretch in which no chunk could be made out */
};

struct chunk_visitor {
    /* False ends the walk. */
    bool (*visit)(void *context, struct byte_range chunk, enum chunk_state state);
    void *context;
};

/* Covers the heap from its first chunk on. Only the pages in the chart are searched for chunks
 * after a break in the chain. False once the visitor has given false. */
bool c_heap_each_chunk(struct bulk_memory *bulk, const struct page_chart *chart,
                       const struct c_heap *heap, struct chunk_visitor visitor);
/* The chunks in the fast bins of the heap's arena, which are free but look used. It takes at most
 * `*steps` steps, and counts them off. */
void c_heap_each_fast_chunk(struct bulk_memory *bulk, const struct c_heap *heap, uint64_t *steps,
                            struct chunk_visitor visitor);

/* The bytes that malloc hands out of a chunk. */
static inline struct byte_range chunk_payload(struct byte_range chunk)
{
    return (struct byte_range){chunk.start + 2 * CHUNK_OVERHEAD, chunk.end + CHUNK_OVERHEAD};
}

/* The size of the chunk that malloc takes for a request. */
static inline uint64_t chunk_size_for(uint64_t request)
{
    uint64_t size = (request + CHUNK_OVERHEAD + 15) & ~UINT64_C(15);
    return size < 32 ? 32 : size;
}
