#include "sampler/workers.h"

#include "base/array.h"
#include "base/log.h"

/* A report on the GIL is of each thread's own time. */
uint32_t workers_copy_flags(const struct sampler_options *options)
{
    bool is_of_gil = options->gil_only || options->time_gil_waits;
    return options->no_workers || is_of_gil ? 0 : COPY_WORKERS;
}

bool workers_expect(struct recorder *recorder, struct process *process)
{
    if (!recorder->callers && !recorder->cannot_find_callers) {
        struct error err;
        struct libraries *libraries = unwinder_open_libraries(recorder->unwinder, &err);
        recorder->callers = libraries ? callers_create(libraries) : NULL;
        recorder->cannot_find_callers = !libraries;
        if (!libraries)
            log_warning("native threads are not put below their callers: %s", err.cause);
    }
    if (recorder->callers)
        callers_expect(recorder->callers, process);
    return recorder->callers;
}

/* How many frames at the root name the process and the thread. */
static size_t count_roots(const struct profile *profile, struct stack stack)
{
    size_t count = 0;
    for (; count < stack.depth; count++) {
        enum frame_kind kind = profile_frame(profile, stack.frames[count])->kind;
        if (kind != FRAME_PROCESS && kind != FRAME_THREAD)
            break;
    }
    return count;
}

static void push_frames(struct recorder *recorder, struct stack stack, size_t from, size_t to)
{
    for (size_t i = from; i < to; i++)
        array_push(recorder->frames, stack.frames[i]);
}

static stack_id intern_pushed(const struct recorder *recorder)
{
    return profile_intern_stack(recorder->profile, recorder->frames,
                                array_length(recorder->frames));
}

static origin_id with_request_of(struct profile *profile, origin_id worker, origin_id caller)
{
    struct origin origin = *profile_origin(profile, worker);
    origin.request = profile_origin(profile, caller)->request;
    return origin.request ? profile_intern_origin(profile, &origin) : worker;
}

/* The caller's frames and `[workers: LIBRARY]` take the place of `[native thread: NAME]`. The
 * sample stays that of the worker's thread. */
static struct observation below_caller(struct recorder *recorder, struct observation worker,
                                       const struct observation *caller, const char *library)
{
    struct profile *profile = recorder->profile;
    char name[sizeof(WORKERS_PREFIX "]") + LIBRARY_NAME_SIZE];
    snprintf(name, sizeof(name), WORKERS_PREFIX "%s]", library);
    frame_id label = profile_intern_named_frame(profile, FRAME_NATIVE, name);
    struct stack own = profile_stack(profile, worker.stack);
    struct stack calling = profile_stack(profile, caller->stack);
    size_t roots = count_roots(profile, own), calling_roots = count_roots(profile, calling);
    array_clear(recorder->frames);
    push_frames(recorder, calling, 0, calling_roots);
    if (roots && profile_frame(profile, own.frames[roots - 1])->kind == FRAME_THREAD)
        array_push(recorder->frames, own.frames[roots - 1]);
    push_frames(recorder, calling, calling_roots, calling.depth);
    array_push(recorder->frames, label);
    push_frames(recorder, own, roots + 1, own.depth);
    worker.stack = intern_pushed(recorder);
    worker.origin = with_request_of(profile, worker.origin, caller->origin);
    if (caller->outcome == OUTCOME_CUT)
        worker.outcome = OUTCOME_CUT;
    return worker;
}

/* Without a caller, a thread's native frames are shown only on request. */
static struct observation by_itself(struct recorder *recorder, struct observation worker)
{
    struct stack own = profile_stack(recorder->profile, worker.stack);
    size_t depth = count_roots(recorder->profile, own) + 1;
    if (recorder->options->unwind.native_all || depth >= own.depth)
        return worker;
    array_clear(recorder->frames);
    push_frames(recorder, own, 0, depth);
    worker.stack = intern_pushed(recorder);
    worker.outcome = OUTCOME_KEPT;
    return worker;
}

static struct observation place_worker(struct recorder *recorder, struct process *process,
                                       struct observation worker, const struct errand *errand)
{
    struct observation caller = {0};
    if (errand->caller)
        caller = recorder_observe(recorder, process, NULL, errand->caller);
    if (!outcome_has_stack(caller.outcome))
        return by_itself(recorder, worker);
    struct observation placed = below_caller(recorder, worker, &caller, errand->library);
    if (!errand->unproved.library)
        return placed;
    worker = by_itself(recorder, worker);
    worker.unproved =
        (struct unproved_place){errand->unproved, placed.outcome, placed.stack, placed.origin};
    return worker;
}

struct observation workers_observe(struct recorder *recorder, struct process *process,
                                   struct thread *thread, const struct snapshot *snapshot)
{
    struct observation seen = recorder_observe(recorder, process, thread, snapshot);
    if (snapshot->flags & SNAPSHOT_BESIDE_WORKERS && recorder->callers)
        callers_on_tick(recorder->callers, process, snapshot);
    if (!(snapshot->flags & SNAPSHOT_OF_WORKER) || !outcome_has_stack(seen.outcome) ||
        profile_is_full(recorder->profile))
        return seen;
    struct errand errand = callers_find(recorder->callers, process, snapshot);
    return place_worker(recorder, process, seen, &errand);
}
