/* Finds the PyThreadState of an OS thread, and reads where its frames start.
 *
 * A state is the thread's when its thread_id is at the thread pointer (registers.h says how near).
 * That holds on every version, with the GIL released and after a fork from C, and it assumes
 * nothing about the C library's keys. The lists are searched once; later ticks only check the state
 * that was found.
 */
#pragma once

#include "walk.h"

#define RUNTIME_SIZE_LEAST (256 * 1024)

enum state_rank {
    RANK_NONE,
    RANK_FRAMELESS,
    RANK_HAS_FRAMES,
    RANK_CERTAIN, /* it has frames, and no other interpreter has a better claim */
};

WALK_INLINE bool walk_has_one_interpreter(struct walk *walk, __u64 first)
{
    return first == THREAD_WORD(walk, thread_interp) &&
           !walk_word(walk, first + walk->layout.interp_next);
}

WALK_INLINE __u32 walk_gil_flags(struct walk *walk, __u64 state)
{
    if (walk->roots.gil_holder) {
        bool holds = walk_word(walk, walk->roots.gil_holder) == state;
        return holds ? SNAPSHOT_HOLDS_GIL | SNAPSHOT_ATTACHED : 0;
    }
    __u32 flags = 0;
    if (THREAD_INT(walk, thread_holds_gil) & walk->layout.holds_gil_mask)
        flags |= SNAPSHOT_HOLDS_GIL;
    if (THREAD_INT(walk, thread_active) & walk->layout.active_mask)
        flags |= SNAPSHOT_ATTACHED;
    return flags;
}

WALK_INLINE bool walk_read_state(struct walk *walk, __u64 state)
{
    return walk_read(walk, walk->thread, walk->layout.thread_read_size & (THREAD_SPAN - 1), state);
}

/* Of the state in `thread`. A new _PyCFrame may not name a frame yet. */
WALK_INLINE bool walk_locate_frames(struct walk *walk)
{
    struct snapshot *snapshot = &walk->snapshot;
    snapshot->cframe = HAS_FIELD(walk, thread_cframe) ? THREAD_WORD(walk, thread_cframe) : 0;
    snapshot->base_frame =
        HAS_FIELD(walk, thread_base_frame) ? THREAD_WORD(walk, thread_base_frame) : 0;
    snapshot->outer_frame = 0;
    if (walk->layout.frame_style != FRAMES_BY_CFRAME) {
        walk->frame = THREAD_WORD(walk, thread_frame);
        return walk->frame && walk->frame != snapshot->base_frame;
    }
    walk_read_header(walk, snapshot->cframe, walk->layout.cframe_previous + sizeof(__u64));
    walk->frame = HEADER_WORD(walk, cframe_current);
    __u64 outer = HEADER_WORD(walk, cframe_previous);
    if (outer)
        snapshot->outer_frame = walk_word(walk, outer + walk->layout.cframe_current);
    return walk->frame || snapshot->outer_frame;
}

/* How far below the thread pointer the record of the state in `thread` starts. */
WALK_INLINE __u64 walk_record_distance(struct walk *walk)
{
    return walk->snapshot.ident - THREAD_WORD(walk, thread_id);
}

/* Of the state in `thread`, which is at `state`. */
WALK_SHARED enum state_rank walk_rank_state(struct walk *walk, __u64 state)
{
    if (walk_record_distance(walk) > THREAD_RECORD_MOST)
        return RANK_NONE;
    if (!walk_locate_frames(walk))
        return RANK_FRAMELESS;
    if (walk_gil_flags(walk, state) & SNAPSHOT_ATTACHED)
        return RANK_CERTAIN;
    __u64 first = walk_word(walk, walk->roots.interpreters);
    return walk_has_one_interpreter(walk, first) ? RANK_CERTAIN : RANK_HAS_FRAMES;
}

/* A freed state has no frames, so one that was found earlier may be tried without a search. */
WALK_INLINE enum state_rank walk_try_state(struct walk *walk, __u64 state)
{
    return state && walk_read_state(walk, state) ? walk_rank_state(walk, state) : RANK_NONE;
}

WALK_INLINE void walk_search_begin(struct walk *walk)
{
    walk->next_interpreter = walk_word(walk, walk->roots.interpreters);
    walk->candidate = 0;
    walk->best = 0;
    walk->best_rank = RANK_NONE;
    walk->nearest = THREAD_RECORD_MOST;
}

/* A record that is nearer than those before it proves that they were a neighbour's. */
WALK_INLINE bool walk_is_nearest_record(struct walk *walk)
{
    __u64 distance = walk_record_distance(walk);
    if (distance < walk->nearest) {
        walk->nearest = distance;
        walk->best_rank = RANK_NONE;
    }
    return distance == walk->nearest;
}

/* False when the search is over. Newer interpreters come first, and win a tie: a thread that is in
 * two has called from the older into the newer. */
WALK_INLINE bool walk_search_step(struct walk *walk)
{
    __u64 state = walk->candidate;
    if (!state) {
        __u64 interpreter = walk->next_interpreter;
        if (!interpreter)
            return false;
        walk->candidate = walk_word(walk, interpreter + walk->layout.interp_threads);
        walk->next_interpreter = walk_word(walk, interpreter + walk->layout.interp_next);
        return true;
    }
    walk->candidate = 0;
    if (!walk_read_state(walk, state))
        return true;
    walk->candidate = THREAD_WORD(walk, thread_next);
    if (THREAD_RECORD_MOST && !walk_is_nearest_record(walk))
        return true;
    __u64 rank = walk_rank_state(walk, state);
    if (rank > walk->best_rank) {
        walk->best = state;
        walk->best_rank = rank;
    }
    return rank != RANK_CERTAIN || THREAD_RECORD_MOST > 0;
}

WALK_INLINE bool walk_is_collecting(struct walk *walk)
{
    struct snapshot *snapshot = &walk->snapshot;
    __u64 flag = walk->roots.gc_collecting;
    if (HAS_FIELD(walk, interp_gc_collecting))
        flag = snapshot->interpreter + walk->layout.interp_gc_collecting;
    __u32 collecting = 0;
    if (!flag || !walk_read(walk, &collecting, sizeof(collecting), flag) || !collecting)
        return false;
    if (!HAS_FIELD(walk, interp_stopper))
        return true;
    __u64 stopper = walk_word(walk, snapshot->interpreter + walk->layout.interp_stopper);
    return stopper == snapshot->thread_state;
}

/* The first is a member of _PyRuntime, and so is told without a read. */
WALK_INLINE __u32 walk_interpreter_id(struct walk *walk, __u64 interpreter)
{
    if (!HAS_FIELD(walk, interp_id) || interpreter - walk->roots.interpreters < RUNTIME_SIZE_LEAST)
        return 0;
    return walk_word(walk, interpreter + walk->layout.interp_id);
}

/* Takes the state in `thread`, whose frames have been located, as the snapshot's. */
WALK_INLINE void walk_adopt_state(struct walk *walk, __u64 state)
{
    struct snapshot *snapshot = &walk->snapshot;
    snapshot->thread_state = state;
    snapshot->ident = THREAD_WORD(walk, thread_id);
    snapshot->interpreter = THREAD_WORD(walk, thread_interp);
    walk_incarnate(walk, snapshot->incarnation + walk_interpreter_id(walk, snapshot->interpreter));
    snapshot->flags |= walk_gil_flags(walk, state);
    if (snapshot->flags & SNAPSHOT_ATTACHED && walk_is_collecting(walk))
        snapshot->flags |= SNAPSHOT_IN_GC;
}

/* Without a GIL, every thread that runs Python stands for its holder. */
WALK_INLINE bool walk_is_wanted(const struct walk *walk)
{
    if (walk->copy & COPY_GIL_ONLY)
        return walk->snapshot.flags & SNAPSHOT_ATTACHED;
    return walk->snapshot.thread_state || walk->copy & COPY_ALL_THREADS;
}
