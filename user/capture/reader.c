#include "capture/reader.h"

#include <errno.h>
#include <string.h>

#include "capture/footing.h"
#include "capture/recheck.h"
#include "proc/copied.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"

#define KERNEL_STACK_TEXT_MAX 8192
#define FOOTING_COPIES 4

struct walk_job {
    enum capture_result (*take)(struct walk_job *job, struct memory *live);
    struct py_subject subject;
    /* Both are borrowed, and kept if the job is abandoned. */
    struct reader reader;
    struct thread_watch watch;
    struct py_runtime runtime;
    struct blocked_thread blocked;
    struct frame_tops tops;
    struct memory *copy; /* of the pages that the walk has read */
    struct snapshot *snapshot;
    enum capture_result result;
};

void reader_deinit(struct reader *reader)
{
    py_walker_destroy(reader->walker);
    page_cache_destroy(reader->pages);
    page_cache_destroy(reader->recheck_pages);
    page_cache_destroy(reader->value_pages);
}

static void begin_copy(struct walk_job *job, struct memory *live)
{
    struct reader *reader = &job->reader;
    bool is_same = reader->incarnation && reader->incarnation == job->subject.incarnation;
    reader->incarnation = job->subject.incarnation;
    job->copy = (is_same ? page_cache_refresh : page_cache_reset)(reader->pages, live);
}

/* A process that has closed itself to us would otherwise seem to run no Python. */
static enum capture_result walk_copy(struct walk_job *job)
{
    job->snapshot =
        py_walker_take(job->reader.walker, &job->subject, job->copy, &job->blocked.registers);
    if (job->snapshot->frame_count ||
        memory_read(job->copy, job->runtime.roots.interpreters, &(char){0}, 1))
        return CAPTURE_TAKEN;
    return errno == ESRCH ? CAPTURE_GONE : errno == EPERM ? CAPTURE_REFUSED : CAPTURE_TAKEN;
}

static enum capture_result take_unchecked(struct walk_job *job, struct memory *live)
{
    begin_copy(job, live);
    return walk_copy(job);
}

/* Through a stale _PyCFrame, a thread seems to have no frames, and so no state. */
static uint64_t state_of(const struct walk_job *job)
{
    const struct py_subject *subject = &job->subject;
    const struct walk_layout *layout = &job->runtime.layout.walk;
    if (job->snapshot->thread_state || layout->frame_style != FRAMES_BY_CFRAME || !subject->state)
        return job->snapshot->thread_state;
    bool is_its_own = memory_word(job->copy, subject->state + layout->thread_id) == subject->ident;
    return is_its_own ? subject->state : 0;
}

static void drop_inner_frames(struct snapshot *snapshot, size_t count)
{
    struct frame_copy *frames = (struct frame_copy *)(snapshot + 1);
    snapshot->frame_count -= count;
    snapshot->size -= count * sizeof(*frames);
    memmove(frames, frames + count, snapshot->size - sizeof(*snapshot));
}

/* Frames on the heap are freed and used again all the time, so the same top frames may lead to the
 * root in another copy. That cannot find a stack which the thread has entered since. */
static struct footing find_footing(struct walk_job *job, uint64_t state, struct memory *live)
{
    struct footing footing =
        footing_find(job->snapshot, &job->runtime, job->copy, state, &job->tops);
    for (int i = 0; footing.is_lost && job->tops.count && i < FOOTING_COPIES; i++) {
        begin_copy(job, live);
        footing.frame = footing_among(&job->tops, &job->runtime, job->copy);
        footing.is_lost = !footing.frame;
    }
    return footing;
}

/* A frame looks the same in each request that it serves, and other threads can change an object. */
static void confirm_values(struct walk_job *job, struct memory *live)
{
    struct reader *reader = &job->reader;
    if (!snapshot_range(job->snapshot, RANGE_COPIED_VALUE) &&
        !snapshot_range(job->snapshot, RANGE_TASK))
        return;
    reader->value_pages = reader->value_pages ?: page_cache_create();
    bool is_same = reader->values_of == job->subject.incarnation;
    reader->values_of = job->subject.incarnation;
    py_walker_confirm_values(reader->walker, (is_same ? page_cache_refresh : page_cache_reset)(
                                                 reader->value_pages, live));
}

/* Cuts the snapshot down to what stood still while it was copied. */
static enum capture_result confirm(struct walk_job *job, struct memory *live)
{
    uint64_t state = state_of(job);
    struct footing footing = state ? find_footing(job, state, live) : (struct footing){0};
    if (footing.is_lost)
        return CAPTURE_MOVING;
    if (footing.frame) {
        job->subject.state = state;
        job->subject.find_state = false;
        job->subject.frame = footing.frame;
        walk_copy(job);
    }
    struct snapshot *snapshot = job->snapshot;
    size_t kept =
        recheck_frames(snapshot, &job->runtime, job->copy, job->reader.recheck_pages, live);
    bool is_changing = footing.frame || kept < snapshot->frame_count;
    if (is_changing && !kept)
        return CAPTURE_MOVING;
    confirm_values(job, live);
    drop_inner_frames(snapshot, snapshot->frame_count - kept);
    snapshot->flags |= SNAPSHOT_POLLED | (is_changing ? SNAPSHOT_CHANGING : 0);
    return CAPTURE_TAKEN;
}

static enum capture_result take_active(struct walk_job *job, struct memory *live)
{
    job->tops.state = job->subject.state;
    frame_tops_read(&job->tops, &job->runtime, live);
    begin_copy(job, live);
    frame_tops_read(&job->tops, &job->runtime, live);
    enum capture_result result = walk_copy(job);
    return result == CAPTURE_TAKEN ? confirm(job, live) : result;
}

static enum capture_result take_running(struct walk_job *job, struct memory *live)
{
    bool runs = thread_watch_look(&job->watch, job->subject.pid, job->subject.tid);
    return runs ? take_active(job, live) : CAPTURE_GONE;
}

/* Only root may read the kernel's stack. That of a thread which we have stopped would show just
 * that. */
static void add_wait(struct walk_job *job)
{
    job->snapshot->activity = ACTIVITY_ASLEEP;
    if (job->blocked.call.number != NO_SYSCALL) {
        job->snapshot->call = job->blocked.call;
        job->snapshot->flags |= SNAPSHOT_IN_SYSCALL;
    }
    size_t size;
    AUTO_FREE char *text =
        job->subject.copy & COPY_KERNEL
            ? procfs_read(job->subject.tid, "stack", KERNEL_STACK_TEXT_MAX, &size)
            : NULL;
    if (text && !strstr(text, " ptrace_stop"))
        py_walker_add_range(job->reader.walker, RANGE_KERNEL_TEXT, text, size + 1);
}

static enum capture_result take_blocked(struct walk_job *job, struct memory *live)
{
    enum capture_result result = take_unchecked(job, live);
    confirm_values(job, live);
    add_wait(job);
    return result;
}

static enum capture_result check_stillness(const struct py_subject *subject,
                                           const struct thread_counts *before, int *counts_fd)
{
    struct blocked_thread blocked;
    struct thread_counts after;
    /* Without times, the counts change only when a thread leaves the CPU. */
    if (!before->run_time &&
        thread_locate(subject->pid, subject->tid, &blocked) != THREAD_IS_BLOCKED)
        return CAPTURE_MOVING;
    if (!thread_read_counts(subject->pid, subject->tid, counts_fd, &after))
        return CAPTURE_GONE;
    return thread_counts_equal(before, &after) ? CAPTURE_TAKEN : CAPTURE_MOVING;
}

/* A thread that wakes meanwhile keeps the frames that were copied, less its native ones: to copy
 * it anew would pass over short waits. */
static enum capture_result take_any(struct walk_job *job, struct memory *live)
{
    struct thread_watch *watch = &job->watch;
    pid_t pid = job->subject.pid, tid = job->subject.tid;
    enum whereabouts where = thread_read_counts(pid, tid, &watch->counts_fd, &watch->counts)
                                 ? thread_locate(pid, tid, &job->blocked)
                                 : THREAD_IS_GONE;
    if (where != THREAD_IS_BLOCKED)
        return where == THREAD_IS_GONE ? CAPTURE_GONE : take_active(job, live);
    enum capture_result result = take_blocked(job, live);
    if (result == CAPTURE_TAKEN)
        result = check_stillness(&job->subject, &watch->counts, &watch->counts_fd);
    if (result != CAPTURE_MOVING)
        return result;
    job->blocked.registers.known = 0;
    walk_copy(job);
    result = confirm(job, live);
    job->snapshot->activity = ACTIVITY_RUNNABLE;
    return result;
}

static void run_walk(void *state, struct memory *live)
{
    struct walk_job *job = state;
    job->subject.runtime = &job->runtime;
    job->result = job->take(job, live);
}

static void discard_walk(void *state)
{
    struct walk_job *job = state;
    reader_deinit(&job->reader);
    thread_watch_deinit(&job->watch);
}

/* `watch` may be NULL. */
static enum capture_result walk(struct reader *reader, struct walk_job *job, struct memory *live,
                                struct thread_watch *watch, struct snapshot **snapshot)
{
    if (memory_is_set_aside(live))
        return CAPTURE_REFUSED;
    job->runtime = *job->subject.runtime;
    job->watch = watch ? *watch : THREAD_WATCH;
    job->reader = reader->pages ? *reader
                                : (struct reader){py_walker_create(), page_cache_create(),
                                                  .recheck_pages = page_cache_create()};
    bool ran = MEMORY_RUN(live, run_walk, discard_walk, job);
    *reader = job->reader;
    *snapshot = job->snapshot;
    if (watch && ran)
        *watch = job->watch;
    else if (watch)
        watch->counts_fd = watch->status_fd = -1;
    return ran ? job->result : CAPTURE_REFUSED;
}

struct snapshot *reader_take_unchecked(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, const struct blocked_thread *blocked)
{
    struct walk_job job = {blocked ? take_blocked : take_unchecked, .subject = *subject};
    if (blocked)
        job.blocked = *blocked;
    struct snapshot *snapshot;
    enum capture_result result = walk(reader, &job, live, NULL, &snapshot);
    if (result == CAPTURE_REFUSED)
        return NULL;
    if (!blocked)
        snapshot->activity = ACTIVITY_RUNNABLE;
    return snapshot;
}

enum capture_result reader_take_blocked(struct reader *reader, const struct py_subject *subject,
                                        struct memory *live, const struct thread_counts *counts,
                                        int *counts_fd, struct snapshot **snapshot)
{
    struct blocked_thread blocked;
    enum whereabouts where = thread_locate(subject->pid, subject->tid, &blocked);
    if (where != THREAD_IS_BLOCKED)
        return where == THREAD_IS_GONE ? CAPTURE_GONE : CAPTURE_MOVING;
    *snapshot = reader_take_unchecked(reader, subject, live, &blocked);
    return *snapshot ? check_stillness(subject, counts, counts_fd) : CAPTURE_REFUSED;
}

enum capture_result reader_take_active(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, struct snapshot **snapshot)
{
    return walk(reader, &(struct walk_job){take_active, .subject = *subject}, live, NULL, snapshot);
}

enum capture_result reader_take_running(struct reader *reader, const struct py_subject *subject,
                                        struct memory *live, struct thread_watch *watch,
                                        struct snapshot **snapshot)
{
    if (memory_is_set_aside(live) && !thread_watch_look(watch, subject->pid, subject->tid))
        return CAPTURE_GONE;
    return walk(reader, &(struct walk_job){take_running, .subject = *subject}, live, watch,
                snapshot);
}

enum capture_result reader_take_any(struct reader *reader, const struct py_subject *subject,
                                    struct memory *live, struct thread_watch *watch,
                                    struct snapshot **snapshot)
{
    return walk(reader, &(struct walk_job){take_any, .subject = *subject}, live, watch, snapshot);
}
