/* What the standard library's functions are waiting for when they sleep on a lock. */
#pragma once

#include "dump/holders_state.h"

/* Puts the outermost of the library's functions that is known to wait in this way in the place of
 * `lock`'s kind. The first `depth` frames have made it what it is. */
void purpose_refine(struct python_locks *locks, const struct lock_thread *waiter, size_t depth,
                    struct dump_lock *lock);
/* Whose lock it is, or NULL. Sets `is_of_logging`. */
const char *purpose_role(struct python_locks *locks, const struct python_wait *wait);
