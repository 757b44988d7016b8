/* Follows a thread's chain of frames, and copies from each what changes. Whether the chain is whole
 * is decided later, by unwind/stack.c. */
#pragma once

#include "walk_code.h"
#include "walk_collector.h"
#include "walk_jit.h"
#include "walk_sites.h"

#define LONGEST_BYTECODE 0x7fffffff

#define FRAME_WORD(walk, frame, field) WORD_AT(frame, (walk)->layout.field, FRAME_SPAN)
#define FRAME_INT(walk, frame, field) INT_AT(frame, (walk)->layout.field, FRAME_SPAN)
#define FRAME_BYTE(walk, frame, field) BYTE_AT(frame, (walk)->layout.field, FRAME_SPAN)

WALK_INLINE void walk_enter_chunk(struct walk *walk, __u64 chunk)
{
    walk_read_header(walk, chunk, walk->layout.chunk_size + sizeof(__u64));
    walk->chunk_previous = HEADER_WORD(walk, chunk_previous);
    walk->chunk_end = chunk + HEADER_WORD(walk, chunk_size);
    walk->chunk = chunk;
}

WALK_INLINE bool walk_chunk_holds(const struct walk *walk, __u64 address)
{
    return address >= walk->chunk && address < walk->chunk_end;
}

/* After the thread state was adopted. */
WALK_INLINE void walk_frames_begin(struct walk *walk)
{
    walk->window_start = walk->window_end = 0;
    walk->chunk = walk->chunk_end = walk->chunk_previous = walk->stack_top = 0;
    walk_jit_begin(walk);
    if (walk->layout.frame_style == FRAMES_ON_HEAP)
        return;
    walk_enter_chunk(walk, THREAD_WORD(walk, thread_chunk));
    /* While a chunk is being pushed or popped, the top may belong to the other one. */
    __u64 top = THREAD_WORD(walk, thread_top);
    walk->stack_top = walk_chunk_holds(walk, top) ? top : 0;
}

/* Frames in a chunk lie side by side, callers below, so one read serves many. */
WALK_INLINE const __u8 *walk_load_frame(struct walk *walk, __u64 address)
{
    __u64 end = address + (walk->layout.frame_read_size & (FRAME_SPAN - 1));
    if (!walk_chunk_holds(walk, address))
        return walk_peek(walk, address, end - address);
    if (address >= walk->window_start && end <= walk->window_end)
        return walk->window + ((address - walk->window_start) & (WINDOW_SIZE - 1));
    __u64 size = end - walk->chunk < WINDOW_SIZE ? end - walk->chunk : WINDOW_SIZE;
    PIN_VALUE(size);
    walk->window_end = 0;
    if (size > WINDOW_SIZE || !walk_read(walk, walk->window, size, end - size))
        return 0;
    walk->window_start = end - size;
    walk->window_end = end;
    return walk->window + ((address - walk->window_start) & (WINDOW_SIZE - 1));
}

/* Where a frame that the thread owns lies on the data stack. */
WALK_INLINE __u32 walk_place_frame(struct walk *walk, __u64 address)
{
    if (!walk_chunk_holds(walk, address) && walk->chunk_previous) {
        walk->stack_top = 0;
        walk_enter_chunk(walk, walk->chunk_previous);
    }
    if (!walk_chunk_holds(walk, address))
        return COPY_OFF_STACK;
    if (walk->stack_top && address >= walk->stack_top)
        return COPY_POPPED;
    /* The first chunk leaves its first slot empty. */
    __u64 offset = address - walk->chunk - walk->layout.chunk_data;
    if (!walk->chunk_previous)
        return offset <= sizeof(__u64) ? COPY_STACK_BASE : 0;
    return offset ? 0 : COPY_FIRST_IN_CHUNK;
}

WALK_INLINE void walk_copy_heap_frame(struct walk *walk, const __u8 *frame, struct frame_copy *copy)
{
    __s32 last = (__s32)FRAME_INT(walk, frame, frame_position);
    copy->position = last < 0 ? -1 : (__s32)((__u32)last << (walk->layout.position_shift & 1));
    copy->owner = OWNER_FRAME_OBJECT;
    bool suspended = HAS_FIELD(walk, frame_depth) ? (__s32)FRAME_INT(walk, frame, frame_depth) >= 0
                                                  : FRAME_WORD(walk, frame, frame_stack_top) != 0;
    copy->flags |= suspended ? COPY_SUSPENDED : 0;
}

WALK_INLINE __s32 walk_position(struct walk *walk, const __u8 *frame, __u64 code)
{
    __u64 start = code + walk->layout.code_bytecode;
    /* Without a GIL, each thread runs its own variant of the bytecode, which the code leads to. */
    __u64 variant = HAS_FIELD(walk, code_tlbc) ? FRAME_INT(walk, frame, frame_tlbc_index) : 0;
    if (variant)
        start = walk_peek_field(walk, walk_peek_field(walk, code, walk->layout.code_tlbc),
                                (variant + 1) * sizeof(__u64));
    __s64 position = (__s64)(FRAME_WORD(walk, frame, frame_position) - start);
    return position < -2 || position > LONGEST_BYTECODE ? LONGEST_BYTECODE : (__s32)position;
}

WALK_INLINE void walk_identify_code(struct walk *walk, struct frame_copy *copy)
{
    __u32 failure = walk_load_code(walk, copy->code);
    copy->flags |= failure;
    if (failure)
        return;
    copy->identity = walk->last_identity;
    walk_note_code(walk, copy);
}

WALK_INLINE void walk_copy_frame(struct walk *walk, const __u8 *frame, struct frame_copy *copy)
{
    bool on_heap = walk->layout.frame_style == FRAMES_ON_HEAP;
    if (on_heap)
        walk_copy_heap_frame(walk, frame, copy);
    else
        copy->owner = FRAME_BYTE(walk, frame, frame_owner);
    if (copy->owner >= OWNER_SHIM)
        return;
    copy->code = FRAME_WORD(walk, frame, frame_code) & ~(__u64)walk->layout.reference_tags;
    walk_recall_code(walk, copy);
    if (!copy->identity)
        walk_identify_code(walk, copy);
    if (copy->flags & COPY_IS_SITE)
        walk_note_site(walk, copy);
    if (on_heap)
        return;
    copy->position = walk_position(walk, frame, copy->code);
    if (HAS_FIELD(walk, frame_is_entry) && FRAME_BYTE(walk, frame, frame_is_entry))
        copy->flags |= COPY_IS_ENTRY;
    if (copy->owner == OWNER_THREAD)
        copy->flags |= walk_place_frame(walk, copy->address);
}

/* Copies one frame. After the last, the steps go to the collector. False when the walk is over. */
WALK_INLINE bool walk_frames_step(struct walk *walk)
{
    struct snapshot *snapshot = &walk->snapshot;
    __u64 address = walk->frame;
    __u64 index = snapshot->frame_count;
    if (!address)
        return walk_collector_step(walk);
    if (!walk_can_peek_ahead(walk))
        walk_empty_arena(walk);
    const __u8 *frame = walk_load_frame(walk, address);
    PIN_VALUE(index);
    if (!frame || index >= SNAPSHOT_MAX_FRAMES) {
        snapshot->flags |= frame ? SNAPSHOT_TRUNCATED : SNAPSHOT_BROKEN;
        walk->frame = 0;
        return true;
    }
    struct frame_copy *copy = walk_frame_at(walk, index);
    *copy = (struct frame_copy){.address = address};
    walk->frame = FRAME_WORD(walk, frame, frame_previous);
    walk_copy_frame(walk, frame, copy);
    snapshot->frame_count = index + 1;
    snapshot->size += sizeof(*copy);
    walk_collector_note_frame(walk, address);
    walk_jit_note_frame(walk, copy);
    return true;
}
