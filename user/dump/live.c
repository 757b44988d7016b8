/* A dump of live processes. Threads that sleep are read where they lie. The rest are caught by
 * BPF or stopped with ptrace, unless they fall asleep first. What is left at the deadline is
 * read as it runs. */
#include <poll.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "capture/bpf.h"
#include "capture/instant.h"
#include "capture/tracer.h"
#include "dump/dumper.h"
#include "dump/wait_causes.h"
#include "dump/wait_lengths.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"
#include "targets/search.h"
#include "targets/targets.h"

/* Threads may start and end under the reader. */
#define LIST_ATTEMPTS 10
/* A thread that waits for the GIL wakes now and then, and is not worth loading the sampler for. */
#define SLEEP_ATTEMPTS 3
#define BATCH_SIZE 24
#define PAUSE (250 * MICROSECOND)
#define PATIENCE SECOND
/* Past this, it is quicker to load the sampler for all that are left. */
#define INSTANTS_PATIENCE (10 * MILLISECOND)
#define TICK_RATE 2000
#define RUNNING_ATTEMPTS 50

/* A thread state, and how far it has come to a snapshot. */
struct pending {
    struct dumpee *dumpee;
    size_t thread;
    struct py_subject subject;
    enum {
        WANTED,
        ONLY_AS_IT_RUNS,
        DONE,
    } stage;
    bool has_frames;   /* it is wanted only for its variables */
    uint64_t asked_at; /* earlier ticks lack the blocks that hold those */
};

struct collector {
    struct dumper *dumper;
    struct pending *pending; /* array, by process */
    /* Both are zeroed after a job has kept them. */
    struct reader reader;
    struct page_cache *pages;
    struct instant instant;
    struct wait_timer *timer;    /* or NULL */
    struct bpf_capture *capture; /* while it ticks */
};

/* Some threads of one process. */
struct sleepers_job {
    struct reader reader;
    struct page_cache *pages;
    struct py_runtime runtime;
    size_t count;
    struct py_subject subjects[BATCH_SIZE];
    struct thread_counts before[BATCH_SIZE];
    enum capture_result results[BATCH_SIZE];
    struct snapshot *snapshots[BATCH_SIZE];
};

static struct memory *memory_of(const struct pending *pending)
{
    return process_memory(pending->dumpee->process);
}

static bool is_wanted(const struct pending *pending)
{
    return pending->stage == WANTED && !memory_is_set_aside(memory_of(pending));
}

static size_t count_wanted(const struct collector *collector)
{
    size_t count = 0;
    array_each(pending, collector->pending)
        count += is_wanted(pending);
    return count;
}

/* A state may have been freed since it was listed, and handed to another thread. */
static enum capture_result check_owner(enum capture_result result, const struct py_subject *subject,
                                       struct memory *memory)
{
    uint64_t field = subject->state + subject->runtime->layout.walk.thread_id;
    if (!subject->state || memory_word(memory, field) == (subject->creator ?: subject->ident))
        return result;
    return memory_is_set_aside(memory) ? CAPTURE_REFUSED : CAPTURE_GONE;
}

/* True when the thread is now shown by this snapshot. */
static bool accept_result(struct collector *collector, struct pending *pending,
                          enum capture_result result, const struct snapshot *snapshot)
{
    if (result == CAPTURE_GONE && !pending->has_frames)
        pending->dumpee->threads[pending->thread].tid = 0;
    if (result == CAPTURE_GONE)
        pending->stage = DONE;
    if (result != CAPTURE_TAKEN ||
        !dumper_fill(collector->dumper, pending->dumpee, pending->thread, snapshot))
        return false;
    const struct variables_search *search = &pending->dumpee->searches[pending->thread];
    pending->has_frames = true;
    if (!search->goes_on || pending->stage != WANTED)
        pending->stage = DONE;
    if (collector->capture && search->wanted) {
        bpf_capture_want_blocks(collector->capture, pending->subject.tid,
                                search->goes_on ? search->wanted : NULL);
        pending->asked_at = clock_now();
    }
    return true;
}

static void check_and_accept(struct collector *collector, struct pending *pending,
                             enum capture_result result, const struct snapshot *snapshot)
{
    accept_result(collector, pending, check_owner(result, &pending->subject, memory_of(pending)),
                  snapshot);
}

/* The threads of a process mostly run the same code, so they share the pages that one batch reads.
 * Those are as good as its own to a thread that has not run since before the batch. */
static void run_sleepers(void *state, struct memory *live)
{
    struct sleepers_job *job = state;
    struct thread_counts *before = job->before;
    int counts_fds[BATCH_SIZE];
    for (size_t i = 0; i < job->count; i++) {
        counts_fds[i] = -1;
        thread_read_counts(job->subjects[i].pid, job->subjects[i].tid, &counts_fds[i], &before[i]);
    }
    struct memory *pages = page_cache_reset(job->pages, live);
    for (size_t i = 0; i < job->count; i++) {
        struct py_subject *subject = &job->subjects[i];
        subject->runtime = &job->runtime;
        AUTO_CLOSE int counts_fd = counts_fds[i];
        struct snapshot *snapshot = NULL;
        enum capture_result result =
            reader_take_blocked(&job->reader, subject, pages, &before[i], &counts_fd, &snapshot);
        if (result == CAPTURE_TAKEN) /* another thread may have changed what those pages had */
            py_walker_confirm_values(job->reader.walker, live);
        job->results[i] = check_owner(result, subject, live);
        job->snapshots[i] = result == CAPTURE_TAKEN ? xmemdup(snapshot, snapshot->size) : NULL;
    }
}

static void discard_sleepers(void *state)
{
    struct sleepers_job *job = state;
    reader_deinit(&job->reader);
    page_cache_destroy(job->pages);
    for (size_t i = 0; i < job->count; i++)
        free(job->snapshots[i]);
}

static void read_batch(struct collector *collector, struct pending *const batch[], size_t count)
{
    AUTO(discard_sleepers)
    struct sleepers_job job = {collector->reader, TAKE(collector->pages) ?: page_cache_create(),
                               *batch[0]->subject.runtime, .count = count};
    for (size_t i = 0; i < count; i++)
        job.subjects[i] = batch[i]->subject;
    bool ran = MEMORY_RUN(memory_of(batch[0]), run_sleepers, discard_sleepers, &job);
    collector->reader = job.reader;
    job.reader = (struct reader){0};
    collector->pages = TAKE(job.pages);
    for (size_t i = 0; ran && i < count; i++) {
        if (!accept_result(collector, batch[i], job.results[i], job.snapshots[i]))
            continue;
        struct sighting *sighting = &batch[i]->dumpee->sightings[batch[i]->thread];
        sighting->counts = job.before[i];
        sighting->has_counts = true;
        if (collector->timer)
            wait_timer_measure(collector->timer, collector->dumper->dump, batch[i]->dumpee,
                               batch[i]->thread);
    }
}

static void read_sleepers(struct collector *collector)
{
    struct pending *batch[BATCH_SIZE];
    size_t count = 0;
    array_each(pending, collector->pending) {
        if (is_wanted(pending))
            batch[count++] = pending;
        bool is_last =
            pending == &array_last(collector->pending) || pending[1].dumpee != pending->dumpee;
        if (count == BATCH_SIZE || (count && is_last)) {
            read_batch(collector, batch, count);
            count = 0;
        }
    }
}

/* Code may be freed before it is named, which a tick's snapshot is proof against. */
static void catch_at_once(struct collector *collector, uint64_t deadline)
{
    array_each(pending, collector->pending) {
        if (!is_wanted(pending) || clock_now() > deadline)
            continue;
        struct dumpee *dumpee = pending->dumpee;
        const struct snapshot *snapshot =
            instant_take(&collector->instant, &pending->subject,
                         dumpee->states[pending->thread].inner_tid, memory_of(pending));
        if (snapshot &&
            !unwinder_trace(collector->dumper->unwinder, dumpee->process, snapshot)->has_gaps)
            check_and_accept(collector, pending, CAPTURE_TAKEN, snapshot);
    }
}

/* A tick shows only the state that its thread is in, and none when the thread has no frames. */
static void on_tick(void *context, const struct snapshot *snapshot)
{
    struct collector *collector = context;
    array_each(pending, collector->pending) {
        if (pending->subject.tid != (pid_t)snapshot->tid || !is_wanted(pending) ||
            snapshot->time < pending->asked_at)
            continue;
        if (!snapshot->thread_state || snapshot->thread_state == pending->subject.state)
            check_and_accept(collector, pending, CAPTURE_TAKEN, snapshot);
        else
            pending->stage = ONLY_AS_IT_RUNS;
    }
}

static bool catch_by_ticks(struct collector *collector, struct error *err)
{
    struct bpf_capture_options options = {
        .rate = TICK_RATE,
        .copy = dumper_copy_flags(collector->dumper),
        .program = unwinder_program(collector->dumper->unwinder),
        .processes = array_length(collector->dumper->dumpees),
        .threads = count_wanted(collector),
        .allow_unsafe_kernel = collector->dumper->request->allow_unsafe_kernel,
        .wake_always = true,
        .on_snapshot = on_tick,
        .context = collector,
    };
    AUTO(bpf_capture_destroyp) struct bpf_capture *capture = bpf_capture_create(&options, err);
    if (!capture || !unwinder_expect_ticks(collector->dumper->unwinder, err))
        return false;
    array_each(pending, collector->pending) {
        const struct py_subject *subject = &pending->subject;
        if (!is_wanted(pending) || !bpf_capture_watch(capture, subject->pid))
            continue;
        bpf_capture_sample(capture, subject->pid, subject->image, subject->runtime, NULL);
        bpf_capture_tick_thread(capture, subject->tid);
    }
    collector->capture = capture;
    for (uint64_t end = clock_now() + PATIENCE; count_wanted(collector) && clock_now() < end;) {
        poll(&(struct pollfd){.fd = bpf_capture_fd(capture), .events = POLLIN}, 1, 1);
        bpf_capture_drain(capture);
        read_sleepers(collector);
    }
    collector->capture = NULL;
    return true;
}

static void stop_one(struct collector *collector, struct tracer *tracer, struct pending *pending)
{
    struct snapshot *snapshot = NULL;
    enum capture_result result = tracer_take(tracer, &pending->subject, &snapshot);
    if (result == CAPTURE_REFUSED)
        pending->stage = ONLY_AS_IT_RUNS;
    check_and_accept(collector, pending, result, snapshot);
    struct error err;
    if (result == CAPTURE_REFUSED && !tracer_check(pending->subject.tid, &err))
        log_warning("%s, so it is read as it runs", err.cause);
}

static void catch_by_stopping(struct collector *collector)
{
    AUTO(tracer_destroyp) struct tracer *tracer = tracer_create();
    uint64_t end = clock_now() + PATIENCE;
    while (count_wanted(collector) && clock_now() < end) {
        array_each(pending, collector->pending) {
            if (is_wanted(pending) && clock_now() < end)
                stop_one(collector, tracer, pending);
        }
        clock_sleep(PAUSE);
        read_sleepers(collector);
    }
}

static void read_as_it_runs(struct collector *collector, struct pending *pending)
{
    for (int i = 0; i < RUNNING_ATTEMPTS && pending->stage != DONE; i++) {
        struct snapshot *snapshot = NULL;
        enum capture_result result = reader_take_active(&collector->reader, &pending->subject,
                                                        memory_of(pending), &snapshot);
        /* A dump counts nothing, so it may hold out for a whole stack. */
        if (result != CAPTURE_TAKEN || !(snapshot->flags & SNAPSHOT_CHANGING) ||
            i >= RUNNING_ATTEMPTS / 2)
            check_and_accept(collector, pending, result, snapshot);
    }
    struct dump_thread *thread = &pending->dumpee->threads[pending->thread];
    struct blocked_thread blocked;
    thread->active = thread->tid != 0;
    if (pending->stage == DONE) {
        if (!thread->caveat && array_length(thread->frames) > 0)
            thread->caveat = "read as it ran, so not verified";
    } else if (memory_is_set_aside(memory_of(pending))) {
        thread->active =
            thread_locate(pending->subject.pid, thread->tid, &blocked) == THREAD_IS_ACTIVE;
        thread->caveat = "its frames could not be read: a read of its process does not return";
    } else {
        thread->caveat = "its frames could not be read: they kept changing, or are corrupt";
    }
}

static void catch_cheaply(struct collector *collector)
{
    const struct dump_request *request = collector->dumper->request;
    collector->instant.allow_unsafe_kernel = request->allow_unsafe_kernel;
    collector->instant.is_unavailable =
        request->choice == SAMPLER_PTRACE || request->choice == SAMPLER_POLL;
    read_sleepers(collector);
    wait_timer_catch_up(collector->timer, collector->dumper->dump);
    uint64_t deadline = clock_now() + INSTANTS_PATIENCE;
    for (int i = 0; i < SLEEP_ATTEMPTS && count_wanted(collector); i++) {
        catch_at_once(collector, deadline);
        if (count_wanted(collector))
            clock_sleep(PAUSE);
        read_sleepers(collector);
    }
}

static bool catch_runners(struct collector *collector, struct error *err)
{
    enum sampler_choice choice = collector->dumper->request->choice;
    if (choice == SAMPLER_PTRACE)
        catch_by_stopping(collector);
    if (choice == SAMPLER_PTRACE || choice == SAMPLER_POLL || catch_by_ticks(collector, err))
        return true;
    if (choice == SAMPLER_AUTO)
        log_warning("%s (%s); running threads are polled, which is weaker: --blocking is exact",
                    err->cause, *err->remedy ? err->remedy : "see 'pybpf doctor'");
    return choice == SAMPLER_AUTO;
}

/* A state without an id was left by a thread that has ended, unless no state has one: then the C
 * library is a strange one, and there is no telling which threads sleep. */
static void add_pending(struct collector *collector, struct dumpee *dumpee)
{
    bool has_ids = false;
    array_each(state, dumpee->states)
        has_ids |= state->state && state->tid;
    for (size_t i = 0; i < array_length(dumpee->threads); i++) {
        struct py_subject subject = dumper_subject(collector->dumper, dumpee, i);
        if (subject.tid || subject.creator || !has_ids)
            array_push(collector->pending,
                       (struct pending){dumpee, i, subject,
                                        .stage = subject.tid ? WANTED : ONLY_AS_IT_RUNS});
    }
}

static void collector_deinit(struct collector *collector)
{
    array_free(collector->pending);
    reader_deinit(&collector->reader);
    page_cache_destroy(collector->pages);
    instant_deinit(&collector->instant);
}

/* Fails only when BPF was demanded, is needed and does not work. */
static bool take_snapshots(struct dumper *dumper, struct wait_timer *timer, struct error *err)
{
    AUTO(collector_deinit) struct collector collector = {.dumper = dumper, .timer = timer};
    array_each(dumpee, dumper->dumpees)
        add_pending(&collector, dumpee);
    catch_cheaply(&collector);
    if (count_wanted(&collector) && !catch_runners(&collector, err))
        return false;
    array_each(pending, collector.pending) {
        if (pending->stage == DONE || pending->has_frames)
            continue;
        pending->stage = ONLY_AS_IT_RUNS;
        read_as_it_runs(&collector, pending);
    }
    return true;
}

static void note_problem(struct dumper *dumper, pid_t parent, const struct error *problem)
{
    array_push(dumper->dump->problems, *problem);
    dumper->dump->incomplete |= !parent && !target_spec_is_wide(dumper->request->targets);
}

/* Descendants come and go, and many are not Python: only a refusal is worth a word. */
static void on_missed(void *context, pid_t parent, enum py_search result, const struct error *why)
{
    struct dumper *dumper = context;
    const struct target_spec *spec = dumper->request->targets;
    bool is_harmless = result == PY_ABSENT ? spec->subprocesses || target_spec_is_wide(spec)
                                           : parent && why->code == ESRCH;
    if (!is_harmless)
        note_problem(dumper, parent, why);
}

static struct dump_process header_of(struct dump *dump, const struct process_info *info)
{
    AUTO_FREE char *command_line = procfs_command_line(info->pid);
    AUTO_FREE char *executable = procfs_executable(info->pid);
    AUTO_FREE char *parent_line = info->parent ? procfs_command_line(info->parent) : NULL;
    return (struct dump_process){
        .pid = info->pid,
        .command_line = dump_keep(dump, command_line),
        .executable = dump_keep(dump, executable ?: ""),
        .parent = info->parent,
        .parent_command_line = dump_keep(dump, parent_line ?: ""),
    };
}

/* Any process passes through that phase as it exits, but not asleep. */
static bool hangs_after_finalising(const struct process *process)
{
    const struct process_info *info = process_info(process);
    struct blocked_thread blocked;
    return search_check_runtime(&info->runtime, process_memory(process)).phase ==
               PY_PHASE_FINALISED &&
           thread_locate(info->pid, info->pid, &blocked) == THREAD_IS_BLOCKED;
}

static struct py_thread *list_states(struct process *process, bool *whole)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(process_info(process)->pid);
    array_each(tid, tids)
        threads_note(process_threads(process), *tid, 0);
    return threads_list_states(process_threads(process), LIST_ATTEMPTS, whole);
}

static void add_process(struct dumper *dumper, struct process *process)
{
    const struct process_info *info = process_info(process);
    struct dump_process header = header_of(dumper->dump, info);
    bool whole;
    struct py_thread *states = list_states(process, &whole);
    struct error err;
    if (dumper_add(dumper, process, states, whole, &header, &err))
        return;
    bool is_set_aside = memory_is_set_aside(process_memory(process));
    if (is_set_aside)
        error_set_aside(&err, info->pid);
    if (is_set_aside || hangs_after_finalising(process))
        note_problem(dumper, info->parent, &err);
    else
        on_missed(dumper, info->parent, PY_ABSENT, &err);
}

/* A process that has lost all its threads has exited, and is taken out. */
static void note_mishaps(struct dumper *dumper)
{
    struct dump *dump = dumper->dump;
    size_t kept = 0;
    for (size_t i = 0; i < array_length(dump->processes); i++) {
        struct dump_process process = dump->processes[i];
        struct error err;
        if (array_length(process.threads)) {
            dump->processes[kept++] = process;
            if (!memory_is_set_aside(process_memory(dumper->dumpees[i].process)))
                continue;
            error_set_aside(&err, process.pid);
        } else {
            array_free(process.threads);
            array_free(process.dead_children);
            dump_tasks_deinit(&process.tasks);
            error_set(&err, "process %d exited before it could be read", process.pid);
        }
        note_problem(dumper, process.parent, &err);
    }
    array_resize(dump->processes, kept);
}

static bool explain_emptiness(const struct dump *dump, struct error *err)
{
    if (array_length(dump->problems) > 0) {
        *err = dump->problems[0];
        return false;
    }
    error_set(err, "none of those processes runs Python");
    return error_remedy(err, "see which do with 'pybpf ps'");
}

bool dump_take(struct dump *dump, const struct dump_request *request, struct error *err)
{
    AUTO(targets_destroyp) struct targets *targets = targets_create(request->targets, false, err);
    if (!targets)
        return false;
    AUTO(wait_timer_deinit) struct wait_timer timer;
    wait_timer_start(&timer, request);
    dump->tables = profile_create();
    AUTO(dumper_deinit) struct dumper dumper;
    dumper_init(&dumper, dump, request);
    targets_attach(targets, &(struct target_hooks){.context = &dumper, .missed = on_missed});
    if (targets_explain_skips(targets, err))
        array_push(dump->problems, *err);
    for (size_t i = 0; i < targets_count(targets); i++)
        add_process(&dumper, targets_at(targets, i));
    if (request->tasks == TASKS_LISTED)
        wait_timer_catch_up(&timer, dump);
    dumper_find_tasks(&dumper);
    if (!take_snapshots(&dumper, &timer, err))
        return false;
    if (request->explains_waits)
        wait_causes_find(&dumper);
    if (request->ranks_waits && !dump->has_lengths)
        waits_look_again(&dumper);
    dumper_finish(&dumper);
    note_mishaps(&dumper);
    return array_length(dump->processes) || explain_emptiness(dump, err);
}

/* A copy, as a dump changes what a process knows of its threads. */
static struct process *add_copy(struct dumper *dumper, const struct process *original)
{
    const struct process_info *known = process_info(original);
    struct process_info info = {known->pid, .image = known->image, .runtime = known->runtime};
    process_origin_copy(&info.origin, &known->origin);
    struct process *copy = process_create(&info, NULL, NULL);
    bool whole;
    struct py_thread *states = list_states(copy, &whole);
    dumper_add(dumper, copy, states, whole, &(struct dump_process){.pid = info.pid},
               &(struct error){0});
    return copy;
}

static void take_sleepers(struct dumper *dumper)
{
    AUTO(collector_deinit) struct collector collector = {.dumper = dumper};
    array_each(dumpee, dumper->dumpees)
        add_pending(&collector, dumpee);
    read_sleepers(&collector);
    array_each(pending, collector.pending)
        pending->dumpee->threads[pending->thread].active |= pending->stage != DONE;
}

void dump_take_locks(struct dump *dump, struct process *const *processes)
{
    struct dump_request request = {.unwind = &(struct unwind_options){.full_filenames = true},
                                   .choice = SAMPLER_POLL,
                                   .is_for_locks = true};
    dump->tables = profile_create();
    struct dumper dumper;
    dumper_init(&dumper, dump, &request);
    AUTO_ARRAY struct process **copies = NULL;
    array_each(process, processes)
        array_push(copies, add_copy(&dumper, *process));
    take_sleepers(&dumper);
    dumper_finish(&dumper);
    dumper_deinit(&dumper);
    array_each(copy, copies)
        process_destroy(*copy);
}
