/* Appends copied memory to a snapshot, once all its frames are there. */
#pragma once

#include "walk_frames.h"

/* A function may keep values this far below the stack pointer. */
#define RED_ZONE 128

/* Where `size` more bytes can go, or NULL. There is always slack for PAGE_BYTES. */
WALK_INLINE __u8 *walk_room(struct walk *walk, __u64 size)
{
    __u64 used = walk->snapshot.size - sizeof(struct snapshot);
    if (used + size + 8 > sizeof(walk->body))
        return 0;
    PIN_VALUE(used);
    if (used > sizeof(walk->body))
        return 0;
    PIN_VALUE(used); /* or the sum may be made before the check */
    return walk->body + used;
}

/* The caller fills the bytes after it, and calls walk_close_range. */
WALK_INLINE struct copied_range *walk_open_range(struct walk *walk, enum range_kind kind,
                                                 __u64 address, __u64 most)
{
    struct copied_range *range = (struct copied_range *)walk_room(walk, sizeof(*range) + most);
    if (range)
        *range = (struct copied_range){.address = address, .kind = kind};
    return range;
}

WALK_INLINE void walk_close_range(struct walk *walk, struct copied_range *range, __u32 size)
{
    range->size = size;
    walk->snapshot.size += sizeof(*range) + ((size + 7) & ~7U);
}

/* Of at most PAGE_BYTES. Gives the copy, or NULL. */
WALK_INLINE const void *walk_copy_range(struct walk *walk, __u64 address, __u64 size)
{
    struct copied_range *range = walk_open_range(walk, RANGE_OBJECTS, address, size);
    PIN_VALUE(size);
    if (!range || size > PAGE_BYTES || !walk_read(walk, range + 1, size, address))
        return 0;
    walk_close_range(walk, range, size);
    return range + 1;
}

/* `end` is the top of the stack, or something above it. */
WALK_INLINE void walk_stack_begin(struct walk *walk, __u64 pointer, __u64 end)
{
    walk->stack_at = (pointer - RED_ZONE) & ~7ULL;
    walk->stack_end = end > pointer ? (end + 7) & ~7ULL : ~7ULL;
    walk->cursor = walk->snapshot.size - sizeof(struct snapshot);
    struct copied_range *range = walk_open_range(walk, RANGE_STACK, walk->stack_at, 0);
    if (range)
        walk_close_range(walk, range, 0);
    else
        walk->stack_end = 0;
}

/* Copies up to the end of a page, so that one absent page costs only what lies above it. False when
 * the copy is over. */
WALK_INLINE bool walk_stack_step(struct walk *walk)
{
    __u64 at = walk->stack_at;
    __u64 range_offset = walk->cursor;
    PIN_VALUE(range_offset);
    if (at >= walk->stack_end || range_offset > sizeof(walk->body))
        return false;
    struct copied_range *range = (struct copied_range *)(walk->body + range_offset);
    __u64 size = PAGE_BYTES - at % PAGE_BYTES;
    size = walk->stack_end - at < size ? walk->stack_end - at : size;
    __u8 *room = walk_room(walk, size);
    PIN_VALUE(size);
    if (!room || size > PAGE_BYTES || range->size >= SNAPSHOT_MAX_STACK) {
        walk->snapshot.flags |= SNAPSHOT_STACK_CUT;
        return false;
    }
    walk->stack_at = at + size;
    if (walk_read(walk, room, size, at)) {
        range->size += size;
        walk->snapshot.size += size;
        return true;
    }
    /* The red zone may reach into a page that was never touched. */
    if (range->size || size > RED_ZONE)
        return false;
    range->address = at + size;
    return true;
}
