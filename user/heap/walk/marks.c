#include "heap/walk/marks.h"

#include "base/alloc.h"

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
        for (size_t unit = 0; unit < 2 * MARK_CELLS; unit++)
            if (cells[unit / 2] >> unit % 2 * 4 & bit && !visit(context, start + unit * MARK_UNIT))
                return;
    }
}
