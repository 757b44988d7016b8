/* The proof depends on how the snapshot was taken. A core cannot change. A thread that ptrace
 * stopped brings its values along. A sleeper is read while its switch count stands still. A tick's
 * values come from the blocks that it copied. For a thread that was read as it ran there is none.
 */
#include "dump/variables.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/stack_values.h"
#include "cpython/walker.h"
#include "dump/tick_view.h"
#include "proc/copied.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"
#include "proc/thread.h"

/* Each tick teaches more of the addresses that a program's passing objects take. */
#define LOOKS_MOST 8

struct variables_job {
    struct py_runtime runtime;
    struct snapshot *snapshot;
    bool is_core;
    struct py_stack_values values;
    uint64_t *identities; /* array, in step with the frames */
    uint64_t *wanted;     /* array */
};

/* A thread that has not run since `counts` were read. */
struct sleeper {
    pid_t pid, tid;
    int counts_fd;
    struct thread_counts counts;
};

/* Without times, the counts change only when a thread leaves the CPU. */
static bool still_sleeps(void *context)
{
    struct sleeper *sleeper = context;
    struct blocked_thread blocked;
    struct thread_counts now;
    return (sleeper->counts.run_time ||
            thread_locate(sleeper->pid, sleeper->tid, &blocked) == THREAD_IS_BLOCKED) &&
           thread_read_counts(sleeper->pid, sleeper->tid, &sleeper->counts_fd, &now) &&
           thread_counts_equal(&sleeper->counts, &now);
}

/* Only BPF copies objects. */
static bool is_tick(const struct snapshot *snapshot)
{
    return snapshot_range(snapshot, RANGE_OBJECTS);
}

static bool always(UNUSED void *context)
{
    return true;
}

static bool has_same_frames(const struct variables_job *job, struct py_walker *walker,
                            struct memory *live)
{
    const struct snapshot *then = job->snapshot;
    struct py_subject subject = {
        &job->runtime,     (pid_t)then->pid,     (pid_t)then->tid,           then->image,
        then->incarnation, .ident = then->ident, .state = then->thread_state};
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    const struct snapshot *now =
        py_walker_take(walker, &subject, page_cache_reset(pages, live), NULL);
    return now->frame_count == then->frame_count &&
           memcmp(snapshot_frames(now), snapshot_frames(then),
                  now->frame_count * sizeof(struct frame_copy)) == 0;
}

/* It may have woken since its snapshot, but is as good if it sleeps in the same frames. */
static void read_sleeper(struct variables_job *job, struct py_walker *walker, struct memory *live)
{
    struct sleeper sleeper = {(pid_t)job->snapshot->pid, (pid_t)job->snapshot->tid, -1, {0}};
    struct blocked_thread blocked;
    if (thread_read_counts(sleeper.pid, sleeper.tid, &sleeper.counts_fd, &sleeper.counts) &&
        thread_locate(sleeper.pid, sleeper.tid, &blocked) == THREAD_IS_BLOCKED &&
        has_same_frames(job, walker, live))
        py_stack_values_read(&job->values, live, still_sleeps, &sleeper);
    cleanup_close(&sleeper.counts_fd);
    py_stack_values_confirm(&job->values, live);
}

/* While a tick interrupts the holder of the GIL, no other thread can change an object. */
static void read_tick(struct variables_job *job, struct memory *live, struct memory *fixed)
{
    AUTO(tick_view_deinit) struct tick_view tick;
    tick_view_init(&tick, job->snapshot, fixed);
    array_each(item, job->values.frames) {
        item->locals =
            py_locals_read(&job->runtime, &tick.view, item->frame, item->code, job->values.budget);
        item->is_read = true;
    }
    tick.is_for_attributes = true;
    py_stack_values_open_instances(&job->values, &tick.view, always, NULL);
    AUTO_ARRAY uint64_t *before = job->wanted;
    job->wanted = tick_view_wishes(&tick, before);
    bool is_sole_runner =
        job->snapshot->flags & SNAPSHOT_HOLDS_GIL && !job->runtime.version.free_threaded;
    if (!is_sole_runner && procfs_thread_count((pid_t)job->snapshot->pid) != 1)
        py_stack_values_confirm(&job->values, live);
}

static struct py_local *all_unverified(void)
{
    struct py_local *locals = NULL;
    array_push(locals, py_local_for_rest(PY_UNVERIFIED));
    return locals;
}

/* Names are read afterwards, when a function that has returned may have been freed. */
static void drop_if_code_is_gone(struct variables_job *job, struct py_frame_values *item,
                                 struct py_walker *walker, struct memory *memory)
{
    if (py_object_is_alive(&job->runtime, memory, item->code) &&
        py_walker_identify(walker, &job->runtime, job->snapshot, memory, item->code) ==
            job->identities[item - job->values.frames])
        return;
    py_locals_free(item->locals);
    item->locals = all_unverified();
}

static void run_variables(void *state, struct memory *live)
{
    struct variables_job *job = state;
    job->values.runtime = &job->runtime;
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    struct memory *fixed = page_cache_reset(pages, live);
    const struct copied_range *brought = snapshot_range(job->snapshot, RANGE_VALUES);
    if (job->is_core)
        py_stack_values_read(&job->values, live, always, NULL);
    else if (brought)
        py_stack_values_unpack(&job->values, brought);
    else if (job->snapshot->activity == ACTIVITY_ASLEEP)
        read_sleeper(job, walker, live);
    else if (is_tick(job->snapshot))
        read_tick(job, live, fixed);
    array_each(item, job->values.frames) {
        if (!item->is_read)
            item->locals = py_locals_list(&job->runtime, fixed, item->code);
    }
    struct memory *afterwards = page_cache_reset(pages, live);
    array_each(item, job->values.frames) {
        if (is_tick(job->snapshot) || !item->is_read)
            drop_if_code_is_gone(job, item, walker, afterwards);
    }
}

static void discard_variables(void *state)
{
    struct variables_job *job = state;
    py_stack_values_deinit(&job->values);
    array_free(job->identities);
    array_free(job->wanted);
    free(job->snapshot);
}

static bool has_unverified(const struct py_local *locals)
{
    array_each(local, locals) {
        if (local->is_unverified || has_unverified(local->attributes))
            return true;
    }
    return false;
}

static bool has_variables(const struct trace_frame *frame)
{
    return frame->python && frame->python->code && !frame->is_import;
}

void variables_add(struct dump_frame *frames, const struct trace *trace,
                   const struct variables_request *request, struct variables_search *search)
{
    const struct snapshot *snapshot = request->snapshot;
    AUTO(discard_variables)
    struct variables_job job = {process_info(request->process)->runtime,
                                xmemdup(snapshot, snapshot->size),
                                request->is_core,
                                .values.budget = request->budget,
                                .values.omits_attributes = request->omits_attributes,
                                .wanted = TAKE(search->wanted)};
    array_each(frame, trace->frames) {
        if (!has_variables(frame))
            continue;
        const struct frame_copy *copy = frame->python->copy;
        array_push(job.values.frames, (struct py_frame_values){copy->address, .code = copy->code});
        array_push(job.identities, frame->python->identity);
    }
    search->goes_on = false;
    if (!job.values.frames ||
        !MEMORY_RUN(process_memory(request->process), run_variables, discard_variables, &job))
        return;
    struct py_frame_values *item = job.values.frames;
    array_each(frame, trace->frames) {
        if (!has_variables(frame))
            continue;
        search->goes_on |= has_unverified(item->locals);
        frames[frame - trace->frames].locals = item->locals;
        (item++)->locals = NULL;
    }
    search->wanted = TAKE(job.wanted);
    /* To end at the first tick that proves all would favour the stacks that are easy to prove. */
    search->goes_on |= is_tick(snapshot);
    /* One stop is enough harm. */
    search->goes_on &= ++search->looks < LOOKS_MOST && !snapshot_range(snapshot, RANGE_VALUES);
}

struct py_local **variables_of_task(const struct trace *trace, const struct snapshot *snapshot)
{
    AUTO(py_stack_values_deinit) struct py_stack_values values = {0};
    array_each(frame, trace->frames)
        array_push(values.frames,
                   (struct py_frame_values){
                       .frame = has_variables(frame) ? frame->python->copy->address : 0});
    const struct copied_range *brought = snapshot_range(snapshot, RANGE_VALUES);
    if (brought)
        py_stack_values_unpack(&values, brought);
    struct py_local **locals = NULL;
    array_each(item, values.frames)
        array_push(locals, item->frame && !item->is_read ? all_unverified() : TAKE(item->locals));
    return locals;
}
