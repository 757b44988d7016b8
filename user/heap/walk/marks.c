#include "heap/walk/marks.h"

#include <string.h>

#include "base/alloc.h"

#define EACH_UNIT UINT64_C(0x1111111111111111)

struct marks *marks_create(void)
{
    return xcalloc(1, sizeof(struct marks));
}

void marks_destroy(struct marks *marks)
{
    if (marks)
        map_free_with(&marks->regions.map, free);
    free(marks);
}

uint8_t *marks_add_region(struct marks *marks, uint64_t address)
{
    uint8_t *cells = xcalloc(MARK_CELLS, 1);
    quick_map_put(&marks->regions, address / MARK_REGION + 1, (uintptr_t)cells);
    return cells;
}

void marks_each(struct marks *marks, enum mark bit, bool (*visit)(void *context, uint64_t address),
                void *context)
{
    for (size_t i = 0; i < map_length(&marks->regions.map); i++) {
        uint64_t start = (marks->regions.map.entries[i].key - 1) * MARK_REGION;
        const uint8_t *cells = map_pointer_at(&marks->regions.map, i);
        for (size_t at = 0; at < MARK_CELLS; at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, cells + at, sizeof(word));
            for (word &= bit * EACH_UNIT; word; word &= word - 1)
                if (!visit(context, start + (2 * at + __builtin_ctzll(word) / 4) * MARK_UNIT))
                    return;
        }
    }
}
