#include "proc/copied.h"

#include <errno.h>

#include "base/cursor.h"
#include "base/util.h"

static size_t frames_end(const struct snapshot *snapshot)
{
    return sizeof(*snapshot) + (size_t)snapshot->frame_count * sizeof(struct frame_copy);
}

bool snapshot_fits(const struct snapshot *snapshot, size_t size)
{
    return size >= sizeof(*snapshot) && snapshot->size <= size &&
           snapshot->frame_count <= SNAPSHOT_MAX_FRAMES && frames_end(snapshot) <= snapshot->size;
}

static struct cursor ranges_of(const struct snapshot *snapshot)
{
    size_t start = frames_end(snapshot);
    return cursor_over((const char *)snapshot + start, snapshot->size - start);
}

static const struct copied_range *next_range(struct cursor *ranges)
{
    const struct copied_range *range = cursor_take(ranges, sizeof(*range));
    return range && cursor_take(ranges, roundup((size_t)range->size, 8)) ? range : NULL;
}

const struct copied_range *snapshot_range(const struct snapshot *snapshot, enum range_kind kind)
{
    struct cursor ranges = ranges_of(snapshot);
    const struct copied_range *range = next_range(&ranges);
    while (range && range->kind != kind)
        range = next_range(&ranges);
    return range;
}

static bool read_copied(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct copied_memory *copied = CONTAINER_OF(memory, struct copied_memory, memory);
    struct cursor ranges = ranges_of(copied->snapshot);
    for (const struct copied_range *range; (range = next_range(&ranges));) {
        uint64_t offset = address - range->address;
        if (range->kind <= RANGE_STACK && offset <= range->size && size <= range->size - offset) {
            memcpy(buffer, (const char *)range_bytes(range) + offset, size);
            return true;
        }
    }
    errno = EFAULT;
    return copied->behind && memory_read(copied->behind, address, buffer, size);
}

struct memory *copied_memory_init(struct copied_memory *copied, const struct snapshot *snapshot,
                                  struct memory *behind)
{
    *copied = (struct copied_memory){{read_copied}, snapshot, behind};
    return &copied->memory;
}
