#include "capture/reader.h"

#include <string.h>

#include "base/alloc.h"
#include "proc/copied.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"

#define ACTIVE_READS 8
#define KERNEL_STACK_TEXT_MAX 8192

struct reader {
    struct py_walker *walkers[2];
    struct page_cache *pages;
};

struct reader *reader_create(void)
{
    struct reader *reader = xcalloc(1, sizeof(*reader));
    *reader = (struct reader){{py_walker_create(), py_walker_create()}, page_cache_create()};
    return reader;
}

void reader_destroy(struct reader *reader)
{
    if (!reader)
        return;
    py_walker_destroy(reader->walkers[0]);
    py_walker_destroy(reader->walkers[1]);
    page_cache_destroy(reader->pages);
    free(reader);
}

/* Only root may read it. That of a thread which we have stopped would show just that. */
static void add_kernel_stack(struct py_walker *walker, pid_t tid)
{
    size_t size;
    AUTO_FREE char *text = procfs_read(tid, "stack", KERNEL_STACK_TEXT_MAX, &size);
    if (text && !strstr(text, " ptrace_stop"))
        py_walker_add_range(walker, RANGE_KERNEL_TEXT, text, size + 1);
}

struct snapshot *reader_take_unchecked(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, const struct blocked_thread *blocked)
{
    struct snapshot *snapshot =
        py_walker_take(reader->walkers[0], subject, page_cache_reset(reader->pages, live),
                       blocked ? &blocked->registers : NULL);
    snapshot->activity = blocked ? ACTIVITY_ASLEEP : ACTIVITY_RUNNABLE;
    if (blocked && blocked->call.number != NO_SYSCALL) {
        snapshot->call = blocked->call;
        snapshot->flags |= SNAPSHOT_IN_SYSCALL;
    }
    if (blocked && subject->copy & COPY_KERNEL)
        add_kernel_stack(reader->walkers[0], subject->tid);
    return snapshot;
}

enum capture_result reader_take_blocked(struct reader *reader, const struct py_subject *subject,
                                        struct memory *live, const struct thread_counts *counts,
                                        int *counts_fd, struct snapshot **snapshot)
{
    struct blocked_thread blocked;
    struct thread_counts after;
    enum whereabouts where = thread_locate(subject->pid, subject->tid, &blocked);
    if (where != THREAD_IS_BLOCKED)
        return where == THREAD_IS_GONE ? CAPTURE_GONE : CAPTURE_MOVING;
    *snapshot = reader_take_unchecked(reader, subject, live, &blocked);
    /* Without times, the counts change only when a thread leaves the CPU. */
    if (!counts->run_time && thread_locate(subject->pid, subject->tid, &blocked) != where)
        return CAPTURE_MOVING;
    if (!thread_read_counts(subject->pid, subject->tid, counts_fd, &after))
        return CAPTURE_GONE;
    return thread_counts_equal(counts, &after) ? CAPTURE_TAKEN : CAPTURE_MOVING;
}

/* Only the innermost frame may have moved on. */
static bool agree(const struct snapshot *a, const struct snapshot *b)
{
    if (a->frame_count != b->frame_count || a->thread_state != b->thread_state ||
        a->outer_frame != b->outer_frame)
        return false;
    const struct frame_copy *ours = snapshot_frames(a), *theirs = snapshot_frames(b);
    return !a->frame_count ||
           (ours->address == theirs->address && ours->identity == theirs->identity &&
            memcmp(ours + 1, theirs + 1, (a->frame_count - 1) * sizeof(*ours)) == 0);
}

/* A generator's frame lies where it likes, so less can be checked of a chain that has one. */
static int agreements_needed(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->frame_count; i++)
        if (snapshot_frames(snapshot)[i].owner == OWNER_GENERATOR)
            return 2;
    return 1;
}

enum capture_result reader_take_active(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, struct snapshot **snapshot)
{
    const struct snapshot *before = NULL;
    for (int i = 0, agreements = 0; i < ACTIVE_READS; i++, before = *snapshot) {
        *snapshot = py_walker_take(reader->walkers[i % 2], subject,
                                   page_cache_reset(reader->pages, live), NULL);
        agreements = before && agree(before, *snapshot) ? agreements + 1 : 0;
        if (agreements >= agreements_needed(*snapshot))
            return CAPTURE_TAKEN;
    }
    return CAPTURE_MOVING;
}
