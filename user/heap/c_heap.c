/* Each chunk starts with its size, so the chunks of a heap form a chain. In a running process the
 * chain changes under the walk, which then searches for the next place from which it holds. */
#include "heap/c_heap.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

#define WORD sizeof(uint64_t)
#define CHUNK_ALIGNMENT 16
#define CHUNK_SIZE_LEAST 32
#define PREVIOUS_IN_USE 1
#define IS_MAPPED 2
#define OF_THREAD_ARENA 4
#define CHUNK_FLAGS UINT64_C(7)
#define FENCE_SIZE_MOST 48 /* what ends a heap that is no longer its arena's last */
#define CHAIN_AS_PROOF 6

#define THREAD_HEAP_ALIGNMENT (64 * MIB)
#define HEAP_HEADER_SIZE_MOST 48 /* 32 before glibc 2.35 */
#define FAST_BINS 10
#define LIBC_DATA_MOST MIB

struct chunk_header {
    uint64_t previous_size; /* only while that chunk is free */
    uint64_t size;          /* and flags */
};

struct heap_header {
    uint64_t arena, previous, size, writable_size;
};

/* malloc_state, since glibc 2.27. */
struct malloc_arena {
    uint64_t lock_and_flags[2];
    uint64_t fast_bins[FAST_BINS];
    uint64_t top;
    uint64_t rest[262];
};

/* 0 when no chunk of this heap starts there. */
static uint64_t read_chunk(struct bulk_memory *bulk, const struct c_heap *heap, uint64_t address,
                           struct chunk_header *header)
{
    if (!bulk_read(bulk, address, header, sizeof(*header)))
        return 0;
    uint64_t size = header->size & ~CHUNK_FLAGS;
    uint64_t foreign = IS_MAPPED | (heap->kind == HEAP_MAIN ? OF_THREAD_ARENA : 0);
    bool fits = size >= CHUNK_SIZE_LEAST && size <= heap->extent.end - address;
    return fits && size % CHUNK_ALIGNMENT == 0 && !(header->size & foreign) ? size : 0;
}

static bool starts_chain(struct bulk_memory *bulk, const struct c_heap *heap, uint64_t address)
{
    uint64_t size = 0;
    for (int links = 0; links < CHAIN_AS_PROOF; links++, address += size) {
        if (links && heap->extent.end - address <= FENCE_SIZE_MOST)
            return true;
        struct chunk_header header;
        uint64_t previous = size;
        size = read_chunk(bulk, heap, address, &header);
        if (!size ||
            (links && !(header.size & PREVIOUS_IN_USE) && header.previous_size != previous))
            return false;
    }
    return true;
}

static uint64_t next_chain(struct bulk_memory *bulk, const struct page_chart *chart,
                           const struct c_heap *heap, uint64_t address)
{
    for (uint64_t end = heap->extent.end; address < end && bulk_goes_on(bulk);
         address += CHUNK_ALIGNMENT) {
        address = MAX(address, page_chart_next(chart, address, end));
        if (address < end && starts_chain(bulk, heap, address))
            return address;
    }
    return heap->extent.end;
}

bool c_heap_find_main(struct bulk_memory *bulk, struct byte_range room, struct c_heap *heap)
{
    *heap = (struct c_heap){HEAP_MAIN, room, room.start, 0};
    struct chunk_header header;
    return read_chunk(bulk, heap, room.start, &header) && !header.previous_size &&
           header.size & PREVIOUS_IN_USE && starts_chain(bulk, heap, room.start);
}

static bool find_thread_heap(struct bulk_memory *bulk, struct byte_range room, struct c_heap *heap)
{
    struct heap_header header;
    if (room.start % THREAD_HEAP_ALIGNMENT || !bulk_read(bulk, room.start, &header, sizeof(header)))
        return false;
    uint64_t header_size = header.arena % THREAD_HEAP_ALIGNMENT;
    bool has_arena = header.arena == room.start + header_size;
    if (header_size < sizeof(header) || header_size > HEAP_HEADER_SIZE_MOST ||
        header_size % CHUNK_ALIGNMENT || has_arena == !!header.previous ||
        header.previous % THREAD_HEAP_ALIGNMENT || !header.size || header.size % BULK_PAGE_SIZE ||
        header.size > header.writable_size || header.writable_size > THREAD_HEAP_ALIGNMENT)
        return false;
    uint64_t arena_size = has_arena ? roundup(sizeof(struct malloc_arena), CHUNK_ALIGNMENT) : 0;
    *heap = (struct c_heap){HEAP_OF_THREAD,
                            {room.start, room.start + header.size},
                            room.start + header_size + arena_size,
                            has_arena ? header.arena : 0};
    return true;
}

bool c_heap_find_mapped(struct bulk_memory *bulk, struct byte_range room, struct c_heap *heap)
{
    struct chunk_header header;
    if (!bulk_read(bulk, room.start, &header, sizeof(header)))
        return false;
    uint64_t size = header.size - IS_MAPPED;
    if (header.previous_size || !size || size % BULK_PAGE_SIZE || size > room.end - room.start)
        return find_thread_heap(bulk, room, heap);
    *heap = (struct c_heap){HEAP_OF_ONE_CHUNK, {room.start, room.start + size}, room.start, 0};
    return true;
}

/* The next chunk tells. The last, the arena's "top", is free. */
static enum chunk_state state_of(struct bulk_memory *bulk, const struct c_heap *heap,
                                 struct byte_range chunk)
{
    struct chunk_header next;
    if (chunk.end == heap->extent.end)
        return CHUNK_FREE;
    if (!bulk_read(bulk, chunk.end, &next, sizeof(next)))
        return CHUNK_UNSURE;
    if (next.size & PREVIOUS_IN_USE)
        return CHUNK_IN_USE;
    return next.previous_size == chunk.end - chunk.start ? CHUNK_FREE : CHUNK_UNSURE;
}

bool c_heap_each_chunk(struct bulk_memory *bulk, const struct page_chart *chart,
                       const struct c_heap *heap, struct chunk_visitor visitor)
{
    if (heap->kind == HEAP_OF_ONE_CHUNK)
        return visitor.visit(visitor.context, heap->extent, CHUNK_IN_USE);
    for (uint64_t at = heap->first; at + FENCE_SIZE_MOST < heap->extent.end;) {
        uint64_t size = read_chunk(bulk, heap, at, &(struct chunk_header){0});
        struct byte_range chunk = {at, size ? at + size : next_chain(bulk, chart, heap, at)};
        if (!visitor.visit(visitor.context, chunk,
                           size ? state_of(bulk, heap, chunk) : CHUNK_UNSURE))
            return false;
        at = chunk.end;
    }
    return true;
}

/* The top may have moved since the heap's end was noted, so it is known by ending at a page. */
static bool is_main_arena(struct bulk_memory *bulk, const struct c_heap *heap, uint64_t arena)
{
    uint64_t top = bulk_word(bulk, arena + offsetof(struct malloc_arena, top));
    if (top < heap->first || top >= heap->extent.end || top % CHUNK_ALIGNMENT)
        return false;
    uint64_t size = bulk_word(bulk, top + offsetof(struct chunk_header, size)) - PREVIOUS_IN_USE;
    return size && size <= heap->extent.end && (top + size) % BULK_PAGE_SIZE == 0 &&
           top + size + MIB >= heap->extent.end;
}

static uint64_t find_main_arena(struct bulk_memory *bulk, const struct c_heap *heap)
{
    array_each(mapping, bulk->space->mappings) {
        const char *name = strrchr(mapping->path, '/');
        if (!mapping->writable || !name || mapping->end - mapping->start > LIBC_DATA_MOST ||
            !(text_starts_with(name, "/libc.so") || text_starts_with(name, "/libc-")))
            continue;
        for (uint64_t at = mapping->start; at < mapping->end; at += WORD)
            if (is_main_arena(bulk, heap, at))
                return at;
        break;
    }
    return 0;
}

static bool has_size(struct bulk_memory *bulk, uint64_t chunk, uint64_t size)
{
    return chunk && chunk % CHUNK_ALIGNMENT == 0 &&
           (bulk_word(bulk, chunk + offsetof(struct chunk_header, size)) & ~CHUNK_FLAGS) == size;
}

/* Since glibc 2.32 a link is mixed with its own address. 0 at the end. */
static uint64_t next_in_bin(struct bulk_memory *bulk, uint64_t chunk, uint64_t size)
{
    uint64_t place = chunk + sizeof(struct chunk_header), link = bulk_word(bulk, place);
    uint64_t unmixed = link ^ place >> 12;
    if (!link || !unmixed)
        return 0;
    return has_size(bulk, unmixed, size) ? unmixed : has_size(bulk, link, size) ? link : 0;
}

static void walk_bin(struct bulk_memory *bulk, uint64_t chunk, uint64_t size, uint64_t *steps,
                     struct chunk_visitor visitor)
{
    uint64_t landmark = 0; /* moved at each power of two, so that a circle meets it */
    for (uint64_t length = 1; chunk && chunk != landmark && *steps; length++, --*steps) {
        if (!visitor.visit(visitor.context, (struct byte_range){chunk, chunk + size}, CHUNK_FREE))
            return;
        if (powerof2(length))
            landmark = chunk;
        chunk = next_in_bin(bulk, chunk, size);
    }
}

void c_heap_each_fast_chunk(struct bulk_memory *bulk, const struct c_heap *heap, uint64_t *steps,
                            struct chunk_visitor visitor)
{
    uint64_t arena = heap->kind == HEAP_MAIN ? find_main_arena(bulk, heap) : heap->arena;
    for (size_t bin = 0; arena && bin < FAST_BINS; bin++) {
        uint64_t size = CHUNK_SIZE_LEAST + bin * CHUNK_ALIGNMENT;
        uint64_t first =
            bulk_word(bulk, arena + offsetof(struct malloc_arena, fast_bins) + bin * WORD);
        if (has_size(bulk, first, size))
            walk_bin(bulk, first, size, steps, visitor);
    }
}
