/* Takes snapshots from userspace, with the same walk that BPF runs. It is the caller's job to know
 * that the thread stands still meanwhile. */
#pragma once

#include "cpython/subject.h"
#include "snapshot.h"

struct py_walker;

struct py_walker *py_walker_create(void);
void py_walker_destroy(struct py_walker *walker);
DEFINE_CLEANUP(struct py_walker, py_walker_destroy)

/* The snapshot lasts until the walker's next. It has no frames when the thread runs no Python, and
 * is SNAPSHOT_BROKEN too when that is for want of readable memory. `registers` may be NULL. */
struct snapshot *py_walker_take(struct py_walker *walker, const struct py_subject *subject,
                                struct memory *memory, const struct user_registers *registers);
/* The same for the suspended chain of a task in `interpreter`. `frames` is an array of their
 * addresses, innermost first. */
struct snapshot *py_walker_take_chain(struct py_walker *walker, const struct py_subject *subject,
                                      struct memory *memory, uint64_t interpreter,
                                      const uint64_t *frames);
/* Copies the last snapshot's values again, and takes back those that differ. */
void py_walker_confirm_values(struct py_walker *walker, struct memory *afresh);
/* Adds a range that has no address to the last snapshot, if there is room. */
void py_walker_add_range(struct py_walker *walker, enum range_kind kind, const void *bytes,
                         size_t size);

/* Whether the subject's state has frames that another thread than its creator may be running. */
bool py_walker_is_lendable(struct py_walker *walker, const struct py_subject *subject,
                           struct memory *memory);
/* Whether the subject's thread runs such a `state`. Its own is that in the main interpreter, or 0.
 */
bool py_walker_runs_state(struct py_walker *walker, const struct py_subject *subject,
                          struct memory *memory, const struct user_registers *registers,
                          uint64_t state);

/* The identity that a snapshot taken now would give the code object at `address`; 0 for none. */
uint64_t py_walker_identify(struct py_walker *walker, const struct py_runtime *runtime,
                            const struct snapshot *like, struct memory *memory, uint64_t address);
