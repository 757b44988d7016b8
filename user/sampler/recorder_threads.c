/* Observes threads, and the processes and child programs that stand in for them. */
#include "base/array.h"
#include "base/hash.h"
#include "proc/copied.h"
#include "profile/names.h"
#include "sampler/frameless.h"
#include "sampler/interning.h"
#include "unwind/event_loop.h"
#include "unwind/running_task.h"

static bool waits_for_gil(const struct process *process, const struct snapshot *snapshot)
{
    return snapshot->activity == ACTIVITY_GIL_WAIT ||
           (snapshot->activity == ACTIVITY_ASLEEP &&
            wait_classify(&snapshot->call, process_gils(process), process_memory(process)).kind ==
                WAIT_GIL);
}

/* Of a thread without Python frames. A pool of them would fill a wall-clock profile with sleep that
 * holds nothing up. `gil` gives shares of each thread's time, so it needs that of its users. */
static bool is_idle_native(const struct recorder *recorder, const struct process *process,
                           struct thread *thread, const struct snapshot *snapshot)
{
    bool waits = waits_for_gil(process, snapshot);
    if (thread && waits && recorder->options->time_gil_waits)
        thread_note_gil_use(thread);
    return snapshot->activity == ACTIVITY_ASLEEP && !waits &&
           !recorder->options->unwind.native_all && !(thread && thread_info(thread)->uses_gil);
}

/* OUTCOME_KEPT when the snapshot passes the filters. */
static struct observation filter(const struct recorder *recorder, struct process *process,
                                 struct thread *thread, const struct snapshot *snapshot,
                                 struct thread_identity *named)
{
    struct observation seen = {OUTCOME_KEPT, .epoch = recorder->epoch};
    if (thread)
        thread_learn(thread, snapshot);
    if (!snapshot->thread_state && !(snapshot->flags & SNAPSHOT_BROKEN) &&
        is_idle_native(recorder, process, thread, snapshot))
        return observation_omit(seen, OMITTED_NOTHING);
    if (recorder->options->gil_only && !(snapshot->flags & SNAPSHOT_ATTACHED))
        return observation_omit(seen, OMITTED_WITHOUT_GIL);
    if (!thread || !recorder_tells_threads_apart(recorder))
        return seen;
    seen.is_provisional = !identify_thread(named, process, thread, snapshot);
    if (is_wanted_thread(recorder->options, named))
        return seen;
    if (!seen.is_provisional || !memory_is_set_aside(process_memory(process)))
        return observation_omit(seen, OMITTED_THREAD);
    seen.outcome = OUTCOME_UNREADABLE;
    return seen;
}

static void push_wait(struct recorder *recorder, enum activity activity, const char *name)
{
    stack_push_named(recorder, FRAME_WAIT, name);
    if (activity == ACTIVITY_THROTTLED)
        stack_push_named(recorder, FRAME_WAIT, THROTTLED_NAME);
}

/* `label` is NULL unless the trace has no Python frame. A running task's stack starts where a
 * suspended one's does, so that the two lie side by side. */
static stack_id intern_stack(struct recorder *recorder, const struct process_ids *ids,
                             const struct thread_identity *thread, const char *label,
                             const struct trace *trace)
{
    stack_begin(recorder, ids, thread, trace->labels);
    if (label)
        stack_push_named(recorder, FRAME_NATIVE, label);
    stack_push_trace(recorder, trace,
                     recorder->options->tasks_as_threads ? trace_task_depth(trace) : 0);
    if (recorder->options->states && trace->activity != ACTIVITY_RUNNING)
        push_wait(recorder, trace->activity,
                  trace_is_waiting(trace) ? wait_label(&trace->wait).text : RUNNABLE_NAME);
    return stack_finish(recorder);
}

static enum thread_state state_of(const struct trace *trace)
{
    if (trace->holds_gil)
        return THREAD_HOLDING_GIL;
    if (trace_is_waiting(trace))
        return trace->wait.kind == WAIT_GIL ? THREAD_WAITING_GIL : THREAD_WAITING;
    return activity_is_queued(trace->activity) ? THREAD_RUNNABLE : THREAD_RUNNING;
}

/* A loop's sleep is its tasks' waits over again, where those can be read. */
static bool is_counted_by_tasks(const struct recorder *recorder, const struct process *process,
                                const struct trace *trace)
{
    return recorder->options->tasks_as_threads &&
           py_since(&process_info(process)->runtime.version, 8) && trace_is_idle_loop(trace);
}

static struct observation judge(const struct recorder *recorder, const struct process *process,
                                struct thread *thread, const struct snapshot *snapshot,
                                const struct trace *trace, struct observation seen)
{
    if (trace->verdict == PY_STACK_TORN)
        seen.outcome = OUTCOME_TORN;
    else if (!trace_has_python_frames(trace) && is_idle_native(recorder, process, thread, snapshot))
        seen = observation_omit(seen, OMITTED_NOTHING);
    else if (!trace_has_python_frames(trace) && recorder->options->python_only)
        seen = observation_omit(seen, OMITTED_FRAMELESS);
    else if (is_counted_by_tasks(recorder, process, trace))
        seen = observation_omit(seen, OMITTED_IDLE_LOOP);
    else if (trace->verdict != PY_STACK_WHOLE || trace->has_gaps)
        seen.outcome = OUTCOME_CUT;
    seen.is_provisional |=
        seen.outcome != OUTCOME_KEPT && memory_is_set_aside(process_memory(process));
    return seen;
}

static void look_for_loop(struct recorder *recorder, struct process_ids *ids,
                          const struct trace *trace, uint64_t time)
{
    if (!recorder->options->tasks || ids->has_shown_loop)
        return;
    ids->has_shown_loop = trace_is_idle_loop(trace) || trace->task.address;
    if (ids->has_shown_loop)
        array_push(recorder->loop_sightings, (struct loop_sighting){trace->subject.pid, time});
}

static struct observation describe(struct recorder *recorder, struct process *process,
                                   struct thread *thread, const struct snapshot *snapshot)
{
    struct thread_identity named = {0};
    struct observation seen = filter(recorder, process, thread, snapshot, &named);
    if (seen.outcome != OUTCOME_KEPT)
        return seen;
    struct process_ids *ids = intern_process(recorder, process);
    const struct trace *trace = unwinder_trace(recorder->unwinder, process, snapshot);
    look_for_loop(recorder, ids, trace, snapshot->time);
    seen = judge(recorder, process, thread, snapshot, trace, seen);
    if (!outcome_has_stack(seen.outcome))
        return seen;
    seen.state = state_of(trace);
    if (recorder->options->tell_gils_apart)
        seen.gil = process_gil_of(process, trace->subject.tid, trace->subject.interpreter);
    seen.origin = intern_origin(recorder, ids, &named, trace->labels);
    ids->has_started = ids->has_started || trace_is_past_start(trace);
    struct frameless_label label = {0};
    if (!trace_has_python_frames(trace))
        label = frameless_label(process, snapshot, ids->has_started);
    seen.stack = intern_stack(recorder, ids, &named, *label.text ? label.text : NULL, trace);
    return seen;
}

static struct observation observe(struct recorder *recorder, struct process *process,
                                  struct thread *thread, const struct snapshot *snapshot)
{
    bool is_full = tables_freeze_if_full(recorder);
    return tables_thaw(recorder, is_full, describe(recorder, process, thread, snapshot));
}

/* Of all that decides a running thread's observation. The frames' identities name the process. */
static uint64_t fingerprint(const struct snapshot *snapshot)
{
    return hash_bytes(snapshot_frames(snapshot),
                      snapshot->frame_count * sizeof(struct frame_copy)) +
           hash_bytes((uint64_t[]){snapshot->flags, snapshot->cframe, snapshot->outer_frame},
                      3 * sizeof(uint64_t)) +
           frame_values_hash(snapshot);
}

struct observation recorder_observe(struct recorder *recorder, struct process *process,
                                    struct thread *thread, const struct snapshot *snapshot)
{
    recorder->snapshots += !(snapshot->flags & SNAPSHOT_IS_LOOK);
    if (thread || !snapshot->frame_count || recorder->options->unwind.native ||
        recorder->options->unwind.kernel)
        return observe(recorder, process, thread, snapshot);
    /* A process that has moved has the same frames, under other labels. */
    uint64_t key = fingerprint(snapshot) + process_incarnation(process);
    if (recorder->options->unwind.tasks)
        key += running_task_hash(snapshot);
    struct recent_observation *recent = &recorder->recent[key % RECENT_OBSERVATIONS];
    if (recent->fingerprint != key || recent->seen.outcome != OUTCOME_KEPT ||
        recent->seen.epoch != recorder->epoch)
        *recent = (struct recent_observation){key, observe(recorder, process, thread, snapshot)};
    return recent->seen;
}

struct observation recorder_observe_phase(struct recorder *recorder, struct process *process,
                                          enum runtime_phase phase)
{
    pid_t pid = process_info(process)->pid;
    struct snapshot blank = {.size = sizeof(blank), pid, pid, .time = clock_now(), .phase = phase};
    struct threads *threads = process_threads(process);
    struct thread *thread = threads_find(threads, pid);
    if (!thread && recorder_tells_threads_apart(recorder))
        thread = threads_note(threads, pid, blank.time);
    return observe(recorder, process, thread, &blank);
}

struct observation recorder_observe_process(struct recorder *recorder,
                                            const struct process_info *info)
{
    struct profile *profile = recorder->profile;
    struct observation seen = {OUTCOME_KEPT, .epoch = recorder->epoch};
    if (recorder->options->threads)
        return observation_omit(seen, OMITTED_THREAD);
    profile_freeze(profile, profile_is_full(profile));
    array_clear(recorder->frames);
    array_each(name, info->lineage)
        stack_push_named(recorder, FRAME_PROCESS, *name);
    seen.stack = profile_intern_stack(profile, recorder->frames, array_length(recorder->frames));
    seen.origin = profile_intern_origin(
        profile,
        &(struct origin){.pid = info->pid, .labels = intern_process_labels(recorder, info)});
    profile_freeze(profile, false);
    return seen;
}

/* It runs beside the thread that started it, so where threads are kept apart it is one more. */
static origin_id intern_child_origin(const struct recorder *recorder, origin_id starter, pid_t pid,
                                     const char *name)
{
    if (!recorder->options->keep_threads)
        return starter;
    struct origin origin = *profile_origin(recorder->profile, starter);
    origin.tid = pid;
    origin.ident = 0;
    origin.thread_name = profile_intern_string(recorder->profile, name);
    return profile_intern_origin(recorder->profile, &origin);
}

struct observation recorder_observe_child(struct recorder *recorder, struct observation starter,
                                          pid_t pid, const char *name)
{
    if (!outcome_has_stack(starter.outcome))
        return starter;
    struct profile *profile = recorder->profile;
    struct observation seen = {starter.outcome, starter.epoch, .state = THREAD_RUNNING};
    struct stack above = profile_stack(profile, starter.stack);
    bool is_full = tables_freeze_if_full(recorder);
    array_clear(recorder->frames);
    for (size_t i = 0; i < above.depth; i++)
        array_push(recorder->frames, above.frames[i]);
    stack_push_named(recorder, FRAME_NATIVE, name);
    seen.stack = stack_finish(recorder);
    seen.origin = intern_child_origin(recorder, starter.origin, pid, name);
    return tables_thaw(recorder, is_full, seen);
}

static stack_id replace_wait(struct recorder *recorder, stack_id id, enum activity activity,
                             const char *name)
{
    if (!id || !recorder->options->states)
        return id;
    struct stack code = stack_without_wait(recorder->profile, profile_stack(recorder->profile, id));
    array_clear(recorder->frames);
    for (size_t i = 0; i < code.depth; i++)
        array_push(recorder->frames, code.frames[i]);
    push_wait(recorder, activity, name);
    return stack_finish(recorder);
}

struct observation recorder_change_wait(struct recorder *recorder, struct observation seen,
                                        enum activity activity, const char *name)
{
    if (!outcome_has_stack(seen.outcome) || !recorder_can_count(recorder, &seen))
        return seen;
    bool is_full = tables_freeze_if_full(recorder);
    seen.stack = replace_wait(recorder, seen.stack, activity, name);
    if (activity_is_queued(activity) && seen.state != THREAD_HOLDING_GIL)
        seen.state = THREAD_RUNNABLE;
    return tables_thaw(recorder, is_full, seen);
}
