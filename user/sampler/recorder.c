#include "sampler/recorder.h"

#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "proc/copied.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "sampler/frameless.h"
#include "unwind/event_loop.h"
#include "unwind/running_task.h"

#define RECENT_OBSERVATIONS 4096

/* Hot code is in the same few stacks again and again, which then need no unwinding. */
struct recent_observation {
    uint64_t fingerprint;
    struct observation seen;
};

/* What all samples of a process share. The ids are in the tables of `epoch`. */
struct process_ids {
    bool has_started; /* as trace_is_past_start */
    bool has_shown_loop;
    uint32_t epoch;
    struct origin origin; /* without a thread */
    origin_id origin_id;
    size_t depth;
    frame_id roots[];
};

void recorder_init(struct recorder *recorder, const struct sampler_options *options)
{
    *recorder = (struct recorder){
        .options = options,
        .unwinder = unwinder_create(&options->unwind),
        .period = SECOND / options->rate,
        .uncounted = SECOND / options->rate / 2,
        .shortfall.period = SECOND / options->rate,
        .recent = xcalloc(RECENT_OBSERVATIONS, sizeof(struct recent_observation)),
    };
}

void recorder_deinit(struct recorder *recorder)
{
    callers_destroy(recorder->callers);
    unwinder_destroy(recorder->unwinder);
    array_free(recorder->sinks);
    array_free(recorder->frames);
    array_free(recorder->loop_sightings);
    free(recorder->recent);
    unfollowed_deinit(&recorder->unfollowed);
}

void recorder_use_profile(struct recorder *recorder, struct profile *profile)
{
    recorder->profile = profile;
    recorder->epoch++;
    unwinder_use_tables(recorder->unwinder, profile);
}

void recorder_trim(struct recorder *recorder, uint64_t now)
{
    if (recorder->callers)
        callers_trim(recorder->callers, now);
    if (unwinder_trim(recorder->unwinder, now)) /* or hot code would seem unused */
        memset(recorder->recent, 0, RECENT_OBSERVATIONS * sizeof(*recorder->recent));
}

uint32_t recorder_copy_flags(const struct recorder *recorder)
{
    return unwinder_copy_flags(recorder->unwinder) |
           (recorder->options->gil_only ? COPY_GIL_ONLY : 0);
}

struct py_subject recorder_subject(const struct recorder *recorder, const struct process *process,
                                   const struct thread *thread)
{
    struct py_subject subject = process_subject(process, thread, recorder_copy_flags(recorder));
    subject.program = unwinder_program(recorder->unwinder);
    return subject;
}

bool recorder_tells_threads_apart(const struct recorder *recorder)
{
    const struct sampler_options *options = recorder->options;
    return options->keep_threads || options->thread_frames || options->threads;
}

static void push_label(struct profile *profile, struct label **labels, const char *key,
                       size_t key_length, const char *value)
{
    if (*value)
        array_push(*labels, (struct label){profile_intern_text(profile, key, key_length),
                                           profile_intern_string(profile, value)});
}

static labels_id label_process(const struct recorder *recorder, const struct process_info *process)
{
    struct utsname host = {0};
    uname(&host);
    char rank[16] = "";
    if (process->origin.rank.is_known)
        snprintf(rank, sizeof(rank), "%u", process->origin.rank.number);
    const char *const built_in[][2] = {
        {"host", host.nodename},
        {"comm", process->origin.comm},
        {"service", process->origin.service},
        {"container", process->origin.container},
        {"python", process->runtime.version.text},
        {LABEL_RANK, rank},
        {NULL},
    };
    AUTO_ARRAY struct label *labels = NULL;
    for (size_t i = 0; built_in[i][0]; i++)
        push_label(recorder->profile, &labels, built_in[i][0], strlen(built_in[i][0]),
                   built_in[i][1]);
    array_each(label, recorder->options->labels)
        push_label(recorder->profile, &labels, *label, strcspn(*label, "="),
                   strchr(*label, '=') + 1);
    return profile_intern_labels(recorder->profile, labels, array_length(labels));
}

static struct process_ids *ids_of(struct recorder *recorder, struct process *process)
{
    const struct process_info *info = process_info(process);
    size_t depth = array_length(info->lineage);
    struct process_ids *ids = process_attachment(process, sizeof(*ids) + depth * sizeof(frame_id));
    if (ids->epoch == recorder->epoch)
        return ids;
    ids->epoch = recorder->epoch;
    ids->origin = (struct origin){.pid = info->pid, .labels = label_process(recorder, info)};
    ids->origin_id = profile_intern_origin(recorder->profile, &ids->origin);
    ids->depth = depth;
    for (size_t i = 0; i < depth; i++)
        ids->roots[i] =
            profile_intern_named_frame(recorder->profile, FRAME_PROCESS, info->lineage[i]);
    return ids;
}

/* A thread and what it is called. */
struct thread_identity {
    const struct thread_info *info; /* NULL unless threads are told apart */
    const char *name;               /* NULL when it has none */
    struct thread_name kernel_name;
};

/* By Python's name, or else the kernel's. False when another look may find one. */
static bool name_thread(struct thread_identity *named, const struct process *process,
                        struct thread *thread, const struct snapshot *snapshot)
{
    bool is_final = thread_find_name(thread, snapshot->time);
    *named = (struct thread_identity){thread_info(thread), .name = thread_info(thread)->name};
    if (named->name || snapshot->tid == snapshot->pid)
        return is_final;
    named->kernel_name = kernel_thread_name(snapshot);
    named->name = thread_name_worth_showing(&named->kernel_name, process_info(process)->origin.comm,
                                            named->info->ident);
    return is_final;
}

static bool is_wanted_thread(const struct sampler_options *options,
                             const struct thread_identity *thread)
{
    array_each(wanted, options->threads) {
        uint64_t id;
        if ((parse_number(*wanted, &id) &&
             (id == (uint64_t)thread->info->tid || id == thread->info->ident)) ||
            (thread->name && text_equal(*wanted, thread->name)))
            return true;
    }
    return !options->threads;
}

static struct observation omit(struct observation seen, enum omission why)
{
    seen.outcome = OUTCOME_IGNORED;
    seen.omission = why;
    return seen;
}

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
        return omit(seen, OMITTED_NOTHING);
    if (recorder->options->gil_only && !(snapshot->flags & SNAPSHOT_ATTACHED))
        return omit(seen, OMITTED_WITHOUT_GIL);
    if (!thread || !recorder_tells_threads_apart(recorder))
        return seen;
    seen.is_provisional = !name_thread(named, process, thread, snapshot);
    if (is_wanted_thread(recorder->options, named))
        return seen;
    if (!seen.is_provisional || !memory_is_set_aside(process_memory(process)))
        return omit(seen, OMITTED_THREAD);
    seen.outcome = OUTCOME_UNREADABLE;
    return seen;
}

static void push_named(struct recorder *recorder, enum frame_kind kind, const char *name)
{
    array_push(recorder->frames, profile_intern_named_frame(recorder->profile, kind, name));
}

static void push_thread_frame(struct recorder *recorder, const struct thread_identity *thread)
{
    char name[512];
    snprintf(name, sizeof(name), "thread (%d)%s%s", thread->info->tid, thread->name ? ": " : "",
             thread->name ? thread->name : "");
    push_named(recorder, FRAME_THREAD, name);
}

static void push_label_frames(struct recorder *recorder, labels_id id)
{
    struct profile *profile = recorder->profile;
    struct labels labels = profile_labels(profile, id);
    for (size_t i = 0; i < labels.count; i++)
        array_push(recorder->frames,
                   frame_intern_group(profile, profile_string(profile, labels.items[i].key),
                                      profile_string(profile, labels.items[i].value)));
}

static void begin_stack(struct recorder *recorder, const struct process_ids *ids,
                        const struct thread_identity *thread, labels_id request)
{
    array_clear(recorder->frames);
    if (recorder->options->label_frames)
        push_label_frames(recorder, request);
    for (size_t i = 0; i < ids->depth; i++)
        array_push(recorder->frames, ids->roots[i]);
    if (thread->info && recorder->options->thread_frames)
        push_thread_frame(recorder, thread);
}

static stack_id finish_stack(struct recorder *recorder)
{
    return profile_intern_stack(recorder->profile, recorder->frames,
                                array_length(recorder->frames));
}

/* With `depth`, only that many of the innermost. */
static void push_trace(struct recorder *recorder, const struct trace *trace, size_t depth)
{
    if (!depth && trace->verdict != PY_STACK_WHOLE)
        push_named(recorder, FRAME_MARKER,
                   trace->verdict == PY_STACK_TRUNCATED ? "[truncated]" : "[unreadable]");
    for (size_t i = depth ?: array_length(trace->frames); i-- > 0;)
        array_push(recorder->frames, trace->frames[i].id);
}

static void push_wait(struct recorder *recorder, enum activity activity, const char *name)
{
    push_named(recorder, FRAME_WAIT, name);
    if (activity == ACTIVITY_THROTTLED)
        push_named(recorder, FRAME_WAIT, THROTTLED_NAME);
}

/* `label` is NULL unless the trace has no Python frame. A running task's stack starts where a
 * suspended one's does, so that the two lie side by side. */
static stack_id intern_stack(struct recorder *recorder, const struct process_ids *ids,
                             const struct thread_identity *thread, const char *label,
                             const struct trace *trace)
{
    begin_stack(recorder, ids, thread, trace->labels);
    if (label)
        push_named(recorder, FRAME_NATIVE, label);
    push_trace(recorder, trace, recorder->options->tasks_as_threads ? trace_task_depth(trace) : 0);
    if (recorder->options->states && trace->activity != ACTIVITY_RUNNING)
        push_wait(recorder, trace->activity,
                  trace_is_waiting(trace) ? wait_label(&trace->wait).text : RUNNABLE_NAME);
    return finish_stack(recorder);
}

static origin_id intern_origin(const struct recorder *recorder, const struct process_ids *ids,
                               const struct thread_identity *thread, labels_id request)
{
    struct origin origin = ids->origin;
    origin.request = request;
    if (!thread->info || !recorder->options->keep_threads)
        return request ? profile_intern_origin(recorder->profile, &origin) : ids->origin_id;
    origin.tid = thread->info->tid;
    origin.ident = thread->info->ident;
    origin.thread_name = thread->name ? profile_intern_string(recorder->profile, thread->name) : 0;
    return profile_intern_origin(recorder->profile, &origin);
}

static enum thread_state state_of(const struct trace *trace)
{
    if (trace->holds_gil)
        return THREAD_HOLDING_GIL;
    if (trace_is_waiting(trace))
        return trace->wait.kind == WAIT_GIL ? THREAD_WAITING_GIL : THREAD_WAITING;
    return activity_is_queued(trace->activity) ? THREAD_RUNNABLE : THREAD_RUNNING;
}

static bool has_python_frames(const struct trace *trace)
{
    array_each(frame, trace->frames)
        if (frame->python)
            return true;
    return false;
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
    else if (!has_python_frames(trace) && is_idle_native(recorder, process, thread, snapshot))
        seen = omit(seen, OMITTED_NOTHING);
    else if (!has_python_frames(trace) && recorder->options->python_only)
        seen = omit(seen, OMITTED_FRAMELESS);
    else if (is_counted_by_tasks(recorder, process, trace))
        seen = omit(seen, OMITTED_IDLE_LOOP);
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
    struct process_ids *ids = ids_of(recorder, process);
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
    if (!has_python_frames(trace))
        label = frameless_label(process, snapshot, ids->has_started);
    seen.stack = intern_stack(recorder, ids, &named, *label.text ? label.text : NULL, trace);
    return seen;
}

static void mark_as_overflow(struct recorder *recorder, struct observation *seen)
{
    recorder->has_been_full = true;
    frame_id marker =
        profile_intern_named_frame(recorder->profile, FRAME_MARKER, PROFILE_FULL_NAME);
    seen->stack = profile_intern_stack(recorder->profile, &marker, 1);
    seen->outcome = OUTCOME_CUT;
}

/* A full profile goes on counting the stacks that it has. Gives whether it is full. */
static bool freeze_if_full(struct recorder *recorder)
{
    bool is_full = profile_is_full(recorder->profile);
    profile_freeze(recorder->profile, is_full);
    return is_full;
}

static struct observation thaw(struct recorder *recorder, bool is_full, struct observation seen)
{
    profile_freeze(recorder->profile, false);
    struct sample like = {.stack = seen.stack, .origin = seen.origin, .state = seen.state};
    if (is_full && outcome_has_stack(seen.outcome) &&
        !(seen.stack && profile_has_total(recorder->profile, &like)))
        mark_as_overflow(recorder, &seen);
    return seen;
}

static struct observation observe(struct recorder *recorder, struct process *process,
                                  struct thread *thread, const struct snapshot *snapshot)
{
    bool is_full = freeze_if_full(recorder);
    return thaw(recorder, is_full, describe(recorder, process, thread, snapshot));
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
        return omit(seen, OMITTED_THREAD);
    profile_freeze(profile, profile_is_full(profile));
    array_clear(recorder->frames);
    array_each(name, info->lineage)
        push_named(recorder, FRAME_PROCESS, *name);
    seen.stack = profile_intern_stack(profile, recorder->frames, array_length(recorder->frames));
    seen.origin = profile_intern_origin(
        profile, &(struct origin){.pid = info->pid, .labels = label_process(recorder, info)});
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
    bool is_full = freeze_if_full(recorder);
    array_clear(recorder->frames);
    for (size_t i = 0; i < above.depth; i++)
        array_push(recorder->frames, above.frames[i]);
    push_named(recorder, FRAME_NATIVE, name);
    seen.stack = finish_stack(recorder);
    seen.origin = intern_child_origin(recorder, starter.origin, pid, name);
    return thaw(recorder, is_full, seen);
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
    return finish_stack(recorder);
}

struct observation recorder_change_wait(struct recorder *recorder, struct observation seen,
                                        enum activity activity, const char *name)
{
    if (!outcome_has_stack(seen.outcome) || !recorder_can_count(recorder, &seen))
        return seen;
    bool is_full = freeze_if_full(recorder);
    seen.stack = replace_wait(recorder, seen.stack, activity, name);
    if (activity_is_queued(activity) && seen.state != THREAD_HOLDING_GIL)
        seen.state = THREAD_RUNNABLE;
    return thaw(recorder, is_full, seen);
}

static void push_await(struct recorder *recorder, const struct py_task *task)
{
    char name[64];
    snprintf(name, sizeof(name), AWAIT_PREFIX "%s]",
             py_await_name(task->awaits.kind ?: AWAIT_FUTURE));
    if (task->is_cut)
        push_named(recorder, FRAME_MARKER, "[unknown]");
    push_named(recorder, FRAME_WAIT, name);
}

static const char *coroutine_of(const struct trace *trace)
{
    const struct py_frame *root = array_length(trace->frames) && trace->verdict == PY_STACK_WHOLE
                                      ? array_last(trace->frames).python
                                      : NULL;
    return root && root->code ? root->code->qualname : "[unknown]";
}

static struct observation describe_task(struct recorder *recorder, struct process *process,
                                        const struct thread_identity *thread,
                                        const struct py_task *task, const struct snapshot *snapshot)
{
    const struct trace *trace = unwinder_trace(recorder->unwinder, process, snapshot);
    if (trace->verdict == PY_STACK_TORN)
        return recorder_miss(recorder, CAPTURE_MOVING);
    const struct process_ids *ids = ids_of(recorder, process);
    labels_id labels = unwinder_label_task(recorder->unwinder, process, trace->labels, task->name,
                                           coroutine_of(trace));
    begin_stack(recorder, ids, thread, labels);
    push_trace(recorder, trace, 0);
    push_await(recorder, task);
    bool is_cut = task->is_cut || trace->has_gaps || trace->verdict != PY_STACK_WHOLE;
    return (struct observation){
        is_cut ? OUTCOME_CUT : OUTCOME_KEPT, recorder->epoch, finish_stack(recorder),
        intern_origin(recorder, ids, thread, labels), .state = THREAD_WAITING};
}

struct observation recorder_observe_task(struct recorder *recorder, struct process *process,
                                         struct thread *thread, const struct py_task *task,
                                         const struct snapshot *snapshot)
{
    struct thread_identity named = {0};
    if (thread)
        name_thread(&named, process, thread,
                    &(struct snapshot){.pid = snapshot->pid,
                                       .tid = thread_info(thread)->tid,
                                       .time = snapshot->time});
    if (recorder->options->threads && !(thread && is_wanted_thread(recorder->options, &named)))
        return omit((struct observation){.epoch = recorder->epoch}, OMITTED_THREAD);
    bool is_full = freeze_if_full(recorder);
    return thaw(recorder, is_full, describe_task(recorder, process, &named, task, snapshot));
}

static labels_id join_labels(struct profile *profile, labels_id parent, labels_id child)
{
    AUTO_ARRAY struct label *all = NULL;
    struct labels inherited = profile_labels(profile, parent), own = profile_labels(profile, child);
    for (size_t i = 0; i < inherited.count; i++)
        if (!text_equal(profile_string(profile, inherited.items[i].key), LABEL_TASK))
            array_push(all, inherited.items[i]);
    for (size_t i = 0; i < own.count; i++)
        array_push(all, own.items[i]);
    return profile_intern_labels(profile, all, array_length(all));
}

/* The same stack, with the frames of other labels at its root. */
static stack_id relabel_stack(struct recorder *recorder, stack_id id, labels_id from, labels_id to)
{
    struct stack stack = profile_stack(recorder->profile, id);
    array_clear(recorder->frames);
    push_label_frames(recorder, to);
    for (size_t i = profile_labels(recorder->profile, from).count; i < stack.depth; i++)
        array_push(recorder->frames, stack.frames[i]);
    return finish_stack(recorder);
}

struct observation recorder_inherit_labels(struct recorder *recorder, struct observation child,
                                           const struct observation *parent)
{
    struct profile *profile = recorder->profile;
    if (!outcome_has_stack(parent->outcome) || !stack_is_of_task(profile, child.stack))
        return child;
    bool is_full = freeze_if_full(recorder);
    struct origin origin = *profile_origin(profile, child.origin);
    labels_id own = origin.request;
    origin.request = join_labels(profile, profile_origin(profile, parent->origin)->request, own);
    child.origin = profile_intern_origin(profile, &origin);
    if (recorder->options->label_frames)
        child.stack = relabel_stack(recorder, child.stack, own, origin.request);
    return thaw(recorder, is_full, child);
}

void recorder_move_observation(const struct recorder *recorder, struct observation *seen,
                               struct copier *copier)
{
    seen->stack = copier_stack(copier, seen->stack, (struct stack){0});
    seen->origin = copier_origin(copier, seen->origin);
    seen->epoch = recorder->epoch;
}

struct observation recorder_miss(const struct recorder *recorder, enum capture_result result)
{
    static const enum outcome outcomes[] = {
        [CAPTURE_MOVING] = OUTCOME_TORN,
        [CAPTURE_GONE] = OUTCOME_IGNORED,
        [CAPTURE_REFUSED] = OUTCOME_UNREADABLE,
    };
    return (struct observation){.outcome = outcomes[result],
                                .epoch = recorder->epoch,
                                .is_provisional = result == CAPTURE_REFUSED};
}

void recorder_count(struct recorder *recorder, const struct observation *observation, uint64_t time,
                    uint64_t ticks)
{
    bool is_proved = observation->unproved.stack &&
                     callers_bear_out(recorder->callers, observation->unproved.claim);
    enum outcome outcome = is_proved ? observation->unproved.outcome : observation->outcome;
    uint64_t length = ticks * recorder->period;
    struct shortfall *shortfall = &recorder->shortfall;
    shortfall->lost[LOSS_MID_CHANGE] += outcome == OUTCOME_TORN ? length : 0;
    shortfall->lost[LOSS_UNREADABLE] += outcome == OUTCOME_UNREADABLE ? length : 0;
    shortfall->left_out[observation->omission] += outcome == OUTCOME_IGNORED ? length : 0;
    shortfall->cut += outcome == OUTCOME_CUT ? length : 0;
    if (!ticks || !outcome_has_stack(outcome))
        return;
    recorder->kept += ticks;
    struct sample sample = {
        .time = time,
        .value = length,
        .count = ticks,
        .stack = is_proved ? observation->unproved.stack : observation->stack,
        .origin = is_proved ? observation->unproved.origin : observation->origin,
        .state = observation->state,
        .gil = observation->gil,
    };
    array_each(sink, recorder->sinks)
        if (sink->add_sample)
            sink->add_sample(sink->context, &sample);
}

void recorder_count_time(struct recorder *recorder, const struct observation *observation,
                         uint64_t time, uint64_t length)
{
    recorder->uncounted += length;
    recorder_count(recorder, observation, time, recorder->uncounted / recorder->period);
    recorder->uncounted %= recorder->period;
}

void recorder_count_gil_wait(const struct recorder *recorder, pid_t pid, pid_t tid, uint64_t length)
{
    array_each(sink, recorder->sinks)
        if (sink->add_gil_wait && length)
            sink->add_gil_wait(sink->context, pid, tid, length);
}

struct incident recorder_begin_incident(struct recorder *recorder, enum incident_kind kind,
                                        struct process *process, uint64_t time)
{
    return (struct incident){kind, time, clock_to_unix(time),
                             .origin = ids_of(recorder, process)->origin_id};
}

struct incident_thread recorder_show_thread(struct recorder *recorder, struct process *process,
                                            const struct snapshot *snapshot,
                                            const struct trace *trace)
{
    struct incident_thread thread = {snapshot->pid, snapshot->tid, .labels = trace->labels};
    if (trace->verdict == PY_STACK_TORN)
        return thread;
    array_clear(recorder->frames);
    if (!has_python_frames(trace) && trace->verdict == PY_STACK_WHOLE)
        push_named(recorder, FRAME_NATIVE,
                   frameless_label(process, snapshot, ids_of(recorder, process)->has_started).text);
    push_trace(recorder, trace, 0);
    thread.stack = finish_stack(recorder);
    return thread;
}

void recorder_blame_request(struct recorder *recorder, struct incident *incident, labels_id request)
{
    struct origin origin = *profile_origin(recorder->profile, incident->origin);
    origin.request = request;
    incident->origin = profile_intern_origin(recorder->profile, &origin);
}

void recorder_report(const struct recorder *recorder, const struct incident *incident)
{
    array_each(sink, recorder->sinks)
        if (sink->add_incident)
            sink->add_incident(sink->context, incident);
}
