#include "capture/reader.h"

#include <string.h>

#include "proc/copied.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"

#define ACTIVE_READS 8
#define KERNEL_STACK_TEXT_MAX 8192

struct walk_job {
    struct reader reader; /* borrowed, and kept if the job is abandoned */
    struct py_runtime runtime;
    struct py_subject subject;
    struct user_registers registers;
    bool is_active;
    struct snapshot *snapshot; /* NULL when no reads agreed */
};

void reader_deinit(struct reader *reader)
{
    py_walker_destroy(reader->walkers[0]);
    py_walker_destroy(reader->walkers[1]);
    page_cache_destroy(reader->pages);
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

static struct snapshot *walk_once(struct walk_job *job, int index, struct memory *live)
{
    struct reader *reader = &job->reader;
    bool is_same = reader->incarnation && reader->incarnation == job->subject.incarnation;
    reader->incarnation = job->subject.incarnation;
    return py_walker_take(reader->walkers[index % 2], &job->subject,
                          (is_same ? page_cache_refresh : page_cache_reset)(reader->pages, live),
                          &job->registers);
}

static void run_walk(void *state, struct memory *live)
{
    struct walk_job *job = state;
    job->subject.runtime = &job->runtime;
    struct snapshot *last = walk_once(job, 0, live);
    int agreements = 0;
    for (int i = 1; job->is_active && agreements < agreements_needed(last); i++) {
        if (i == ACTIVE_READS)
            return;
        const struct snapshot *before = last;
        last = walk_once(job, i, live);
        agreements = agree(before, last) ? agreements + 1 : 0;
    }
    job->snapshot = last;
}

static void discard_walk(void *state)
{
    reader_deinit(&((struct walk_job *)state)->reader);
}

static enum capture_result walk(struct reader *reader, struct walk_job *job, struct memory *live,
                                struct snapshot **snapshot)
{
    if (memory_is_set_aside(live))
        return CAPTURE_REFUSED;
    job->runtime = *job->subject.runtime;
    job->reader = reader->pages ? *reader
                                : (struct reader){{py_walker_create(), py_walker_create()},
                                                  .pages = page_cache_create()};
    bool ran = MEMORY_RUN(live, run_walk, discard_walk, job);
    *reader = job->reader;
    *snapshot = job->snapshot;
    return !ran ? CAPTURE_REFUSED : job->snapshot ? CAPTURE_TAKEN : CAPTURE_MOVING;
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
    struct walk_job job = {.subject = *subject};
    if (blocked)
        job.registers = blocked->registers;
    struct snapshot *snapshot;
    if (walk(reader, &job, live, &snapshot) != CAPTURE_TAKEN)
        return NULL;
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
    if (!*snapshot)
        return CAPTURE_REFUSED;
    /* Without times, the counts change only when a thread leaves the CPU. */
    if (!counts->run_time && thread_locate(subject->pid, subject->tid, &blocked) != where)
        return CAPTURE_MOVING;
    if (!thread_read_counts(subject->pid, subject->tid, counts_fd, &after))
        return CAPTURE_GONE;
    return thread_counts_equal(counts, &after) ? CAPTURE_TAKEN : CAPTURE_MOVING;
}

enum capture_result reader_take_active(struct reader *reader, const struct py_subject *subject,
                                       struct memory *live, struct snapshot **snapshot)
{
    return walk(reader, &(struct walk_job){.subject = *subject, .is_active = true}, live, snapshot);
}
