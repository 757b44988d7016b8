/* Snapshots by process_vm_readv alone. The target is not stopped, so each read is checked. A
 * snapshot lasts until the reader's next. */
#pragma once

#include "cpython/walker.h"
#include "proc/thread.h"

/* Buffers, which are made when they are needed. Start with a zeroed struct. */
struct reader {
    struct py_walker *walker;
    struct page_cache *pages, *recheck_pages, *value_pages;
    uint32_t incarnation; /* of the process that was last read */
    uint32_t values_of;   /* and of the one that `value_pages` was last used for */
};

void reader_deinit(struct reader *reader);

enum capture_result {
    CAPTURE_TAKEN,
    CAPTURE_MOVING, /* the thread did not stand still for it */
    CAPTURE_GONE,
    CAPTURE_REFUSED, /* by the kernel, or because the process is set aside */
};

/* Exact: the thread is blocked, and has not run from when thread_read_counts gave `counts` to the
 * end of the read. `counts_fd` is what that call kept. The snapshot has its system call. */
enum capture_result reader_take_blocked(struct reader *reader, const struct py_subject *subject,
                                        struct memory *live, const struct thread_counts *counts,
                                        int *counts_fd, struct snapshot **snapshot);

/* For a thread that may be running: the outer frames that stand still, with SNAPSHOT_CHANGING if
 * there were more. CAPTURE_MOVING when none does. There are no registers. A caller that counts
 * samples must not try again, or stacks that last would take the share of those that do not. */
enum capture_result reader_take_active(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, struct snapshot **snapshot);

/* These two look at the thread and copy it in one job, since it may change within a hand-over. */

/* As reader_take_active, but CAPTURE_GONE unless thread_watch_look finds it running. */
enum capture_result reader_take_running(struct reader *reader, const struct py_subject *subject,
                                        struct memory *live, struct thread_watch *watch,
                                        struct snapshot **snapshot);
/* As reader_take_blocked if it stays blocked, and then the watch has the counts that prove it.
 * Otherwise as reader_take_active. */
enum capture_result reader_take_any(struct reader *reader, const struct py_subject *subject,
                                    struct memory *live, struct thread_watch *watch,
                                    struct snapshot **snapshot);

/* No check at all: the caller has its own proof that the thread stood still. `blocked` may be
 * NULL. Gives NULL when the process cannot be read. */
struct snapshot *reader_take_unchecked(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, const struct blocked_thread *blocked);
