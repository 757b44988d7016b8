/* The walk of a heap. Its pages are those that the input's ranges touch, with zeros in the gaps. */
#include "base/array.h"
#include "base/interner.h"
#include "base/util.h"
#include "fuzz/capture.h"
#include "fuzz/fuzz.h"
#include "heap/census.h"
#include "snapshot.h"

#define PAGE (4 * KIB)
#define PAGES_MOST 2048

struct heap {
    struct space space;
    struct memory memory;
    struct map pages; /* by number */
};

static bool read_pages(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct heap *heap = CONTAINER_OF(memory, struct heap, memory);
    for (size_t done = 0, part; done < size; done += part, address += part) {
        const char *page = map_get_pointer(&heap->pages, address / PAGE);
        if (!page)
            return false;
        part = MIN(size - done, PAGE - address % PAGE);
        memcpy((char *)buffer + done, page + address % PAGE, part);
    }
    return true;
}

static void put_range(struct heap *heap, uint64_t address, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part, address += part) {
        if (address >> 47 || map_length(&heap->pages) == PAGES_MOST)
            return;
        if (!map_find(&heap->pages, address / PAGE))
            map_put_pointer(&heap->pages, address / PAGE, xcalloc(PAGE, 1));
        part = MIN(size - done, PAGE - address % PAGE);
        memcpy((char *)map_get_pointer(&heap->pages, address / PAGE) + address % PAGE, bytes + done,
               part);
    }
}

static int compare_mappings(const void *a, const void *b)
{
    return COMPARE(((const struct mapping *)a)->start, ((const struct mapping *)b)->start);
}

static void heap_load(struct heap *heap, struct cursor ranges)
{
    for (const struct copied_range *range; (range = cursor_take(&ranges, sizeof(*range)));) {
        const uint8_t *bytes = cursor_take(&ranges, roundup((size_t)range->size, 8));
        if (bytes)
            put_range(heap, range->address, bytes, range->size);
    }
    for (size_t i = 0; i < map_length(&heap->pages); i++) {
        uint64_t first = heap->pages.entries[i].key, end = first + 1;
        if (map_find(&heap->pages, first - 1))
            continue;
        while (map_find(&heap->pages, end))
            end++;
        array_push(heap->space.mappings, (struct mapping){first * PAGE, end * PAGE,
                                                          .writable = true, .path = xstrdup("")});
    }
    array_sort(heap->space.mappings, compare_mappings);
    heap->memory.read = read_pages;
    heap->space.memory = &heap->memory;
}

static void check_paths(const struct census *census)
{
    AUTO(interner_free) struct interner spellings = {0};
    struct census_sum own = {0};
    for (uint32_t i = 1; i < array_length(census->paths); i++) {
        const struct census_path *path = &census->paths[i];
        expect(path->parent < i && path->held.count <= census->paths[path->parent].held.count);
        expect(!path->own.count == !path->type && path->shared_bytes <= path->held.bytes);
        expect_clean(path->name);
        AUTO_FREE char *spelling = xasprintf("%u%s", path->parent, path->name);
        expect(interner_add(&spellings, spelling, strlen(spelling)) == i - 1);
        own.count += path->own.count;
        own.bytes += path->own.bytes;
    }
    expect(own.count == census->total.count && own.bytes == census->total.bytes);
}

static void check_types(const struct census *census)
{
    struct census_sum sum = {0};
    array_each(type, census->types) {
        expect_clean(type->name);
        sum.count += type->sum.count;
        sum.bytes += type->sum.bytes;
    }
    expect(sum.count == census->total.count && sum.bytes == census->total.bytes);
}

void fuzz_heap(const uint8_t *data, size_t size)
{
    struct capture capture = {0};
    if (!capture_open(&capture, data, size))
        return;
    struct heap heap = {0};
    heap_load(&heap, capture.rest);
    AUTO(census_deinit) struct census census = {0};
    struct error err = {0};
    if (census_take(&census, &(struct census_request){&capture.runtime, .space = &heap.space},
                    &err)) {
        check_paths(&census);
        check_types(&census);
    } else {
        expect_cause(&err);
    }
    map_free_with(&heap.pages, free);
    space_deinit(&heap.space);
}
