/* Threads that sleep are read where they lie. The rest are caught by a BPF tick or stopped with
 * ptrace, unless they fall asleep first. What is left at the deadline is read as it runs. */
#include "dump/dump_catch.h"

#include <poll.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "capture/bpf.h"
#include "capture/tracer.h"
#include "proc/page_cache.h"
#include "sampler/options.h"

/* A thread that waits for the GIL wakes now and then, and is not worth loading BPF for. */
#define SLEEP_ATTEMPTS 4
#define BATCH_SIZE 24
#define PAUSE (250 * MICROSECOND)
#define PATIENCE SECOND
#define TICK_RATE 2000
#define RUNNING_ATTEMPTS 50

/* A thread state that has no snapshot yet. */
struct quarry {
    struct dump_source *source;
    size_t thread;
    struct py_subject subject;
    bool settled;
    bool elusive; /* only reading it as it runs is left */
};

struct catcher {
    struct renderer *renderer;
    struct reader *reader;
    struct page_cache *pages;
    struct quarry *quarries; /* array */
};

static struct dump_thread *thread_of(const struct catcher *catcher, const struct quarry *quarry)
{
    return &dump_source_threads(quarry->source, catcher->renderer)[quarry->thread];
}

static bool is_open(const struct quarry *quarry)
{
    return !quarry->settled && !quarry->elusive;
}

static bool any_open(const struct catcher *catcher)
{
    array_each(quarry, catcher->quarries) {
        if (is_open(quarry))
            return true;
    }
    return false;
}

/* A state may have been freed since it was listed, and handed to another thread. */
static bool owns_state(const struct quarry *quarry)
{
    const struct py_subject *subject = &quarry->subject;
    uint64_t field = subject->state + subject->runtime->layout.walk.thread_id;
    return !subject->state || memory_word(quarry->source->space->memory, field) == subject->ident;
}

static void settle(struct catcher *catcher, struct quarry *quarry, enum capture_result result,
                   const struct snapshot *snapshot)
{
    if (result == CAPTURE_GONE || !owns_state(quarry)) {
        thread_of(catcher, quarry)->tid = 0;
        quarry->settled = true;
    } else if (result == CAPTURE_TAKEN) {
        quarry->settled =
            renderer_render(catcher->renderer, quarry->source, quarry->thread, snapshot);
    }
}

/* The threads of a process mostly run the same code, so they share the pages that one batch reads.
 * Those are as good as its own to a thread that has not run since before the batch. */
static void read_batch(struct catcher *catcher, struct quarry *batch, size_t count)
{
    struct thread_counts before[BATCH_SIZE];
    int counts_fds[BATCH_SIZE];
    for (size_t i = 0; i < count; i++) {
        counts_fds[i] = -1;
        if (is_open(&batch[i]))
            thread_read_counts(batch[i].subject.pid, batch[i].subject.tid, &counts_fds[i],
                               &before[i]);
    }
    pid_t cached = 0;
    struct memory *pages = NULL;
    for (size_t i = 0; i < count; i++) {
        struct quarry *quarry = &batch[i];
        AUTO_CLOSE int counts_fd = counts_fds[i];
        if (!is_open(quarry))
            continue;
        if (cached != quarry->subject.pid)
            pages = page_cache_reset(catcher->pages, quarry->source->space->memory);
        cached = quarry->subject.pid;
        struct snapshot *snapshot = NULL;
        enum capture_result result = reader_take_blocked(catcher->reader, &quarry->subject, pages,
                                                         &before[i], &counts_fd, &snapshot);
        settle(catcher, quarry, result, snapshot);
    }
}

static void read_sleepers(struct catcher *catcher)
{
    size_t count = array_length(catcher->quarries);
    for (size_t first = 0; first < count; first += BATCH_SIZE)
        read_batch(catcher, &catcher->quarries[first], MIN(count - first, BATCH_SIZE));
}

static void pause_briefly(void)
{
    struct timespec length = timespec_from(PAUSE);
    nanosleep(&length, NULL);
}

/* A tick shows only the state that its thread is in, and none when the thread has no frames. */
static void on_tick(void *context, const struct snapshot *snapshot)
{
    struct catcher *catcher = context;
    array_each(quarry, catcher->quarries) {
        if (!is_open(quarry) || quarry->subject.tid != (pid_t)snapshot->tid)
            continue;
        if (!snapshot->thread_state || snapshot->thread_state == quarry->subject.state)
            settle(catcher, quarry, CAPTURE_TAKEN, snapshot);
        else
            quarry->elusive = true;
    }
}

static bool catch_by_ticks(struct catcher *catcher, size_t processes, struct error *err)
{
    struct bpf_capture_options options = {
        .rate = TICK_RATE,
        .copy = renderer_copy_flags(catcher->renderer),
        .processes = processes,
        .allow_unsafe_kernel = catcher->renderer->request->sampling->allow_unsafe_kernel,
        .wake_always = true,
        .on_snapshot = on_tick,
        .context = catcher,
    };
    AUTO(bpf_capture_destroyp) struct bpf_capture *capture = bpf_capture_create(&options, err);
    if (!capture)
        return false;
    array_each(quarry, catcher->quarries) {
        const struct py_subject *subject = &quarry->subject;
        if (is_open(quarry) && bpf_capture_watch(capture, subject->pid))
            bpf_capture_sample(capture, subject->pid, subject->image, subject->runtime, NULL);
    }
    bpf_capture_enable_ticks(capture, true);
    for (uint64_t end = clock_now() + PATIENCE; any_open(catcher) && clock_now() < end;) {
        poll(&(struct pollfd){.fd = bpf_capture_fd(capture), .events = POLLIN}, 1, 1);
        bpf_capture_drain(capture);
        read_sleepers(catcher);
    }
    return true;
}

static void stop_one(struct catcher *catcher, struct tracer *tracer, struct quarry *quarry)
{
    struct snapshot *snapshot = NULL;
    enum capture_result result = tracer_take(tracer, &quarry->subject, &snapshot);
    quarry->elusive = result == CAPTURE_REFUSED;
    settle(catcher, quarry, result, snapshot);
    struct error err;
    if (quarry->elusive && !tracer_check(quarry->subject.tid, &err))
        log_warning("%s, so it is read as it runs", err.cause);
}

static void catch_by_stopping(struct catcher *catcher)
{
    AUTO(tracer_destroyp) struct tracer *tracer = tracer_create();
    uint64_t end = clock_now() + PATIENCE;
    while (any_open(catcher) && clock_now() < end) {
        array_each(quarry, catcher->quarries) {
            if (is_open(quarry) && clock_now() < end)
                stop_one(catcher, tracer, quarry);
        }
        pause_briefly();
        read_sleepers(catcher);
    }
}

static void read_as_it_runs(struct catcher *catcher, struct quarry *quarry)
{
    for (int i = 0; i < RUNNING_ATTEMPTS && !quarry->settled; i++) {
        struct snapshot *snapshot = NULL;
        enum capture_result result = reader_take_active(catcher->reader, &quarry->subject,
                                                        quarry->source->space->memory, &snapshot);
        settle(catcher, quarry, result, snapshot);
    }
    struct dump_thread *thread = thread_of(catcher, quarry);
    thread->active = thread->tid != 0;
    if (!quarry->settled)
        thread->caveat = "its frames could not be read: they kept changing, or are corrupt";
    else if (!thread->caveat && array_length(thread->frames) > 0)
        thread->caveat = "read as it ran, so not verified";
}

static bool catch_runners(struct catcher *catcher, size_t processes, struct error *err)
{
    enum sampler_choice choice = catcher->renderer->request->sampling->choice;
    if (choice == SAMPLER_PTRACE)
        catch_by_stopping(catcher);
    if (choice == SAMPLER_PTRACE || choice == SAMPLER_POLL ||
        catch_by_ticks(catcher, processes, err))
        return true;
    if (choice == SAMPLER_AUTO)
        log_warning("%s; running threads are polled, which is weaker: --blocking is exact",
                    err->cause);
    return choice == SAMPLER_AUTO;
}

/* A state without an id was left by a thread that has ended, unless no state has one: then the C
 * library is a strange one, and there is no telling which threads sleep. */
static void add_quarries(struct quarry **quarries, const struct renderer *renderer,
                         struct dump_source *source)
{
    bool has_ids = false;
    array_each(state, source->states)
        has_ids |= state->state && state->inner_tid;
    for (size_t i = 0; i < array_length(source->states); i++) {
        struct py_subject subject = dump_source_subject(source, renderer, i);
        if (subject.tid || !has_ids)
            array_push(*quarries, (struct quarry){source, i, subject, .elusive = !subject.tid});
    }
}

bool dump_catch_threads(struct renderer *renderer, struct dump_source **sources, struct error *err)
{
    AUTO(reader_destroyp) struct reader *reader = reader_create();
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    AUTO_ARRAY struct quarry *quarries = NULL;
    array_each(source, sources)
        add_quarries(&quarries, renderer, *source);
    struct catcher catcher = {renderer, reader, pages, quarries};
    for (int i = 0; i < SLEEP_ATTEMPTS && any_open(&catcher); i++) {
        if (i > 0)
            pause_briefly();
        read_sleepers(&catcher);
    }
    if (any_open(&catcher) && !catch_runners(&catcher, array_length(sources), err))
        return false;
    array_each(quarry, quarries) {
        if (!quarry->settled)
            read_as_it_runs(&catcher, quarry);
    }
    return true;
}
