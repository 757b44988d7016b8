/* The latest windows of a ring, with tables of their own, which any thread may use. */
#pragma once

#include "profile/window_ring.h"

struct excerpt {
    struct profile *tables; /* with the info and the incidents of that time, but for its losses */
    struct window *windows; /* array */
};

/* Takes the closed windows that end after `since`, and at least one; the ring must have one. `pids`
 * is an array of the processes to keep, or NULL for all. */
void excerpt_init(struct excerpt *excerpt, const struct window_ring *ring, uint64_t since,
                  const uint32_t *pids);
void excerpt_deinit(struct excerpt *excerpt);
