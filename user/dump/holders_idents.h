/* Which thread an ident stands for. It is the address of the C library's record of the thread,
 * which a new thread takes over from one that has ended. */
#pragma once

#include "dump/holders_state.h"

/* The thread that has had it since before this pass and still has, or NULL. */
const struct lock_thread *ident_thread(struct python_locks *locks, uint64_t ident,
                                       uint64_t interpreter);
/* Whether no thread has it now. */
bool ident_is_vacant(struct python_locks *locks, uint64_t ident);
/* Whether the thread is the first to have its ident, as is so if no older thread has ended. */
bool ident_is_first_hand(struct python_locks *locks, const struct lock_thread *thread);
