/* The windows of a long run, in bounded memory. All of them share one set of tables, so closing a
 * window changes no id. One policy makes room:
 *
 *   1. Past the limit on windows or on sums, old windows are joined.
 *   2. When that is not enough, or the tables pass their limit, they are compacted: what the
 * windows use is copied to new tables, the newest and heaviest first, until those are half full.
 * The rest of the window that was reached is shortened under RARE_STACKS, and older ones are
 *      forgotten.
 *
 * The incidents of all windows are in the tables' log, and go when their window does.
 */
#pragma once

#include "profile/sink.h"
#include "profile/window.h"

#define RARE_STACKS "[rare stacks]"

struct window_limits {
    size_t windows; /* closed ones; with 0, each is dropped as it closes */
    size_t sums;    /* in the closed windows */
    size_t bytes;   /* of the tables and the open window */
    bool is_exact;  /* compaction waits until the open window is empty, so as to shorten nothing */
};

struct window_ring {
    struct profile *open;  /* the tables; its totals and its info are the open window's */
    struct window *closed; /* array, oldest first */
    struct window_limits limits;
    bool was_full; /* so users may hold ids that stand for what found no room */
};

void window_ring_init(struct window_ring *ring, struct window_limits limits);
void window_ring_deinit(struct window_ring *ring);

/* Adds samples and incidents to the open window. */
struct sink window_ring_sink(struct window_ring *ring);
/* The next window opens where this one's duration ends. */
void window_ring_close(struct window_ring *ring);
/* Drops the closed windows and the incidents that were over by `time`, but for the last window. */
void window_ring_forget(struct window_ring *ring, uint64_t time);
bool window_ring_is_full(const struct window_ring *ring);
/* Compacts the tables if they are full, and says whether it did. `users` stands for all others that
 * hold ids, and is moved first. */
bool window_ring_make_room(struct window_ring *ring, struct sink users);
/* For a ring that is fed by another one, not by a sampler: adds `next` as a closed window, and
 * makes room. The info of its tables then covers all that was ever added. */
void window_ring_append(struct window_ring *ring, const struct profile *next);
