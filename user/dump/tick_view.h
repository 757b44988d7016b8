/* A thread's objects as a tick copied them. What the tick lacks is read live, but only to learn
 * which blocks to ask the next tick for: no value that needed it is vouched for. */
#pragma once

#include "base/map.h"
#include "cpython/view.h"
#include "snapshot.h"

struct needed_block;

struct tick_view {
    struct py_view view;
    struct memory memory;
    struct map copies;           /* a block's address -> its bytes in the snapshot */
    struct needed_block *needed; /* array */
    struct map is_needed;
    size_t settled; /* how many of `needed` earlier variables account for */
    bool has_missed;
    bool is_for_attributes; /* what is read from now on is asked for after all variables */
};

/* Borrows both. The struct must not move afterwards. */
void tick_view_init(struct tick_view *tick, const struct snapshot *snapshot, struct memory *live);
void tick_view_deinit(struct tick_view *tick);

/* An array of the blocks to ask for next: those that were needed, small values' first, and then as
 * many of `before` as fit, since a program keeps coming back to the same addresses. */
uint64_t *tick_view_wishes(struct tick_view *tick, const uint64_t *before);
