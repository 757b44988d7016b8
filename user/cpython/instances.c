/* Scans for the types' addresses. Most of a large process is data that holds no object, so it first
 * looks for the headers of pymalloc's pools, or of mimalloc's segments. */
#include "cpython/instances.h"

#include "base/array.h"
#include "base/map.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/pool_header.h"
#include "proc/pagemap.h"

#define WORD sizeof(uint64_t)

#define FAMILY_MOST 65536
#define SUBCLASSES_AFTER_DICT_OFFSET (9 * WORD) /* tp_subclasses, in every version */

#define NODE_FLAGS UINT64_C(3)          /* in the links of a PyGC_Head */
#define TRACKED_BIT (UINT64_C(1) << 24) /* of ob_gc_bits, in the second word of an object */

#define OBJECT_ALIGNMENT 16
#define BUFFER_SIZE (256 * KIB)
#define ADDRESS_SPACE_MOST (UINT64_C(1) << 41)

#define POOL_OBJECT_MOST 448 /* a block of 512, less all that may surround an object */
#define SEGMENT_SIZE (32 * MIB)
#define SEGMENT_HEADER_WORDS 8 /* its size is one of these */

struct pool_geometry {
    uint64_t pool_size, arena_size;
};

/* From 3.10, unless it was built without the radix tree; and before. */
static const struct pool_geometry GEOMETRIES[] = {{16 * KIB, 1024 * KIB}, {4 * KIB, 256 * KIB}};

struct scan {
    const struct py_instance_search *search;
    struct py_search_totals totals;
    struct pagemap pages;
    struct pool_geometry pools;
    struct map types;
    uint64_t lowest_type, highest_type;
    uint8_t *buffer;
};

static void add_subclasses(uint64_t **family, struct map *seen, const struct py_runtime *runtime,
                           struct memory *memory, uint64_t type)
{
    const struct py_layout *layout = &runtime->layout;
    uint64_t dict =
        memory_word(memory, type + layout->type.dict_offset + SUBCLASSES_AFTER_DICT_OFFSET);
    AUTO_ARRAY struct py_item *references = py_dict_items(runtime, memory, dict, FAMILY_MOST);
    array_each(reference, references) {
        uint64_t subclass = memory_word(memory, reference->value + layout->object.payload);
        uint64_t metatype = py_type_of(runtime, memory, subclass);
        if (!(py_type_flags(runtime, memory, metatype) & PY_TYPE_METATYPE) ||
            map_find(seen, subclass) || map_length(seen) == FAMILY_MOST)
            continue;
        map_put(seen, subclass, 0);
        array_push(*family, subclass);
    }
}

uint64_t *py_type_family(const struct py_runtime *runtime, struct memory *memory, uint64_t type)
{
    AUTO(map_free) struct map seen = {0};
    uint64_t *family = NULL;
    map_put(&seen, type, 0);
    array_push(family, type);
    for (size_t i = 0; i < array_length(family); i++)
        add_subclasses(&family, &seen, runtime, memory, family[i]);
    return family;
}

static void scan_bytes(struct scan *scan, uint64_t start, size_t size)
{
    const struct py_instance_search *search = scan->search;
    if (!memory_read(search->memory, start, scan->buffer, size))
        return;
    scan->totals.scanned += size;
    /* By the word that has the type, since a header may straddle two reads. */
    uint16_t type_offset = search->runtime->layout.walk.object_type;
    for (size_t at = type_offset % OBJECT_ALIGNMENT; at + WORD <= size; at += OBJECT_ALIGNMENT) {
        uint64_t type = field_word(scan->buffer + at, 0), object = start + at - type_offset;
        if (type < scan->lowest_type || type > scan->highest_type || scan->totals.is_cut ||
            !map_find(&scan->types, type))
            continue;
        if (py_object_is_alive(search->runtime, search->memory, object))
            scan->totals.is_cut = !search->visit(search->context, object, type);
    }
}

static void scan_range(struct scan *scan, uint64_t start, uint64_t end)
{
    uint64_t page_size = scan->pages.page_size;
    while (start < end && !scan->totals.is_cut) {
        enum page_place place = pagemap_place(&scan->pages, start);
        uint64_t limit = MIN(end - start, BUFFER_SIZE), size = page_size - start % page_size;
        while (size < limit && pagemap_place(&scan->pages, start + size) == place)
            size += page_size;
        size = MIN(size, limit);
        if (place == PLACE_MEMORY)
            scan_bytes(scan, start, size);
        else if (place == PLACE_SWAP)
            scan->totals.swapped += size;
        start += size;
    }
}

static void scan_pool(struct scan *scan, uint64_t pool)
{
    uint64_t size = scan->pools.pool_size;
    struct pool_header header;
    enum page_place place = pagemap_place(&scan->pages, pool);
    if (place == PLACE_SWAP)
        scan_range(scan, pool, pool + size);
    else if (place == PLACE_MEMORY &&
             memory_read(scan->search->memory, pool, &header, sizeof(header)) &&
             is_pool(&header, size) && header.used)
        scan_range(scan, pool, pool + header.next_offset);
}

/* In an arena, each place for a pool has a header or was never written. */
static bool is_outside_arenas(struct scan *scan, uint64_t pool)
{
    static const struct pool_header unwritten;
    struct pool_header header;
    return pagemap_place_alone(&scan->pages, pool) == PLACE_MEMORY &&
           memory_read(scan->search->memory, pool, &header, sizeof(header)) &&
           !is_pool(&header, scan->pools.pool_size) &&
           memcmp(&header, &unwritten, sizeof(header)) != 0;
}

static uint64_t round_up(uint64_t address, uint64_t unit)
{
    return address + -address % unit;
}

/* No arena fits between two places that are half its size apart. */
static void scan_pools(struct scan *scan, uint64_t start, uint64_t end)
{
    uint64_t pool_size = scan->pools.pool_size, stride = scan->pools.arena_size / 2;
    bool starts_outside = false;
    for (uint64_t at = round_up(start, pool_size); at < end && !scan->totals.is_cut; at += stride) {
        bool ends_outside = at + stride < end && is_outside_arenas(scan, at + stride);
        if (!starts_outside || !ends_outside)
            for (uint64_t pool = at; pool < MIN(at + stride, end); pool += pool_size)
                scan_pool(scan, pool);
        starts_outside = ends_outside;
    }
}

static bool is_segment(struct memory *memory, uint64_t segment)
{
    for (size_t i = 0; i < SEGMENT_HEADER_WORDS; i++)
        if (memory_word(memory, segment + i * WORD) == SEGMENT_SIZE)
            return true;
    return false;
}

/* A segment may go on in the next mapping. */
static void scan_segments(struct scan *scan, uint64_t start, uint64_t end)
{
    for (uint64_t segment = start - start % SEGMENT_SIZE; segment < end; segment += SEGMENT_SIZE) {
        enum page_place place = pagemap_place_alone(&scan->pages, segment);
        if (place == PLACE_SWAP ||
            (place == PLACE_MEMORY && is_segment(scan->search->memory, segment)))
            scan_range(scan, MAX(segment, start), MIN(segment + SEGMENT_SIZE, end));
    }
}

/* A larger object comes from malloc. */
static bool fit_in_pools(const struct py_instance_search *search)
{
    const struct type_layout *layout = &search->runtime->layout.type;
    array_each(type, search->types) {
        if (memory_word(search->memory, *type + layout->basic_size) > POOL_OBJECT_MOST ||
            memory_word(search->memory, *type + layout->item_size))
            return false;
    }
    return true;
}

static bool find_pool_geometry(struct scan *scan)
{
    uint64_t witness = scan->search->witness;
    for (size_t i = 0; i < COUNT_OF(GEOMETRIES); i++) {
        struct pool_header header;
        scan->pools = GEOMETRIES[i];
        uint64_t pool = witness - witness % scan->pools.pool_size;
        if (memory_read(scan->search->memory, pool, &header, sizeof(header)) &&
            is_pool(&header, scan->pools.pool_size))
            return true;
    }
    return false;
}

typedef void range_scanner(struct scan *scan, uint64_t start, uint64_t end);

static range_scanner *choose_scanner(struct scan *scan)
{
    const struct py_instance_search *search = scan->search;
    if (find_pool_geometry(scan))
        return fit_in_pools(search) ? scan_pools : scan_range;
    uint64_t segment = search->witness - search->witness % SEGMENT_SIZE;
    return py_since(&search->runtime->version, 13) && is_segment(search->memory, segment)
               ? scan_segments
               : scan_range;
}

static void scan_mappings(struct scan *scan)
{
    range_scanner *scanner = choose_scanner(scan);
    uint64_t left = ADDRESS_SPACE_MOST;
    array_each(mapping, scan->search->mappings) {
        uint64_t size = mapping->end - mapping->start;
        if (mapping->inode || !mapping->writable || mapping->end > INT64_MAX)
            continue;
        if (size > left) {
            scan->totals.is_cut = true;
            return;
        }
        left -= size;
        scanner(scan, mapping->start, mapping->end);
    }
}

struct py_search_totals py_instances_find(const struct py_instance_search *search)
{
    AUTO_FREE uint8_t *buffer = xrealloc(NULL, BUFFER_SIZE);
    struct scan scan = {.search = search, .lowest_type = UINT64_MAX, .buffer = buffer};
    array_each(type, search->types) {
        map_put(&scan.types, *type, 0);
        scan.lowest_type = MIN(scan.lowest_type, *type);
        scan.highest_type = MAX(scan.highest_type, *type);
    }
    pagemap_init(&scan.pages, search->pid);
    scan_mappings(&scan);
    pagemap_deinit(&scan.pages);
    map_free(&scan.types);
    return scan.totals;
}

bool py_instance_is_tracked(const struct py_runtime *runtime, struct memory *memory,
                            uint64_t object)
{
    if (runtime->version.free_threaded)
        return memory_word(memory, object + WORD) & TRACKED_BIT;
    uint64_t node = object - 2 * WORD, next = memory_word(memory, node) & ~NODE_FLAGS;
    return next && (memory_word(memory, next + WORD) & ~NODE_FLAGS) == node;
}
