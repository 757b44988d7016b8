/* Observes suspended tasks. */
#include "base/array.h"
#include "base/text.h"
#include "profile/labels.h"
#include "profile/names.h"
#include "sampler/interning.h"

static void push_await(struct recorder *recorder, const struct py_task *task)
{
    char name[64];
    snprintf(name, sizeof(name), AWAIT_PREFIX "%s]",
             py_await_name(task->awaits.kind ?: AWAIT_FUTURE));
    if (task->is_cut)
        stack_push_named(recorder, FRAME_MARKER, "[unknown]");
    stack_push_named(recorder, FRAME_WAIT, name);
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
    const struct process_ids *ids = intern_process(recorder, process);
    labels_id labels = unwinder_label_task(recorder->unwinder, process, trace->labels, task->name,
                                           coroutine_of(trace));
    stack_begin(recorder, ids, thread, labels);
    stack_push_trace(recorder, trace, 0);
    push_await(recorder, task);
    bool is_cut = task->is_cut || trace->has_gaps || trace->verdict != PY_STACK_WHOLE;
    return (struct observation){
        is_cut ? OUTCOME_CUT : OUTCOME_KEPT, recorder->epoch, stack_finish(recorder),
        intern_origin(recorder, ids, thread, labels), .state = THREAD_WAITING};
}

struct observation recorder_observe_task(struct recorder *recorder, struct process *process,
                                         struct thread *thread, const struct py_task *task,
                                         const struct snapshot *snapshot)
{
    struct thread_identity named = {0};
    if (thread)
        identify_thread(&named, process, thread,
                        &(struct snapshot){.pid = snapshot->pid,
                                           .tid = thread_info(thread)->tid,
                                           .time = snapshot->time});
    if (recorder->options->threads && !(thread && is_wanted_thread(recorder->options, &named)))
        return observation_omit((struct observation){.epoch = recorder->epoch}, OMITTED_THREAD);
    bool is_full = tables_freeze_if_full(recorder);
    return tables_thaw(recorder, is_full, describe_task(recorder, process, &named, task, snapshot));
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
    stack_push_labels(recorder, to);
    for (size_t i = profile_labels(recorder->profile, from).count; i < stack.depth; i++)
        array_push(recorder->frames, stack.frames[i]);
    return stack_finish(recorder);
}

struct observation recorder_inherit_labels(struct recorder *recorder, struct observation child,
                                           const struct observation *parent)
{
    struct profile *profile = recorder->profile;
    if (!outcome_has_stack(parent->outcome) || !stack_is_of_task(profile, child.stack))
        return child;
    bool is_full = tables_freeze_if_full(recorder);
    struct origin origin = *profile_origin(profile, child.origin);
    labels_id own = origin.request;
    origin.request = join_labels(profile, profile_origin(profile, parent->origin)->request, own);
    child.origin = profile_intern_origin(profile, &origin);
    if (recorder->options->label_frames)
        child.stack = relabel_stack(recorder, child.stack, own, origin.request);
    return tables_thaw(recorder, is_full, child);
}
