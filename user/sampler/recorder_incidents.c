/* The parts of an incident that every kind has. */
#include "base/array.h"
#include "sampler/frameless.h"
#include "sampler/interning.h"

origin_id recorder_origin_of(struct recorder *recorder, struct process *process)
{
    return intern_process(recorder, process)->origin_id;
}

struct incident recorder_begin_incident(struct recorder *recorder, enum incident_kind kind,
                                        struct process *process, uint64_t time)
{
    return (struct incident){kind, time, clock_to_unix(time),
                             .origin = recorder_origin_of(recorder, process)};
}

struct incident_thread recorder_show_thread(struct recorder *recorder, struct process *process,
                                            const struct snapshot *snapshot,
                                            const struct trace *trace)
{
    struct incident_thread thread = {snapshot->pid, snapshot->tid, .labels = trace->labels};
    if (trace->verdict == PY_STACK_TORN)
        return thread;
    array_clear(recorder->frames);
    if (!trace_has_python_frames(trace) && trace->verdict == PY_STACK_WHOLE)
        stack_push_named(
            recorder, FRAME_NATIVE,
            frameless_label(process, snapshot, intern_process(recorder, process)->has_started)
                .text);
    stack_push_trace(recorder, trace, 0);
    thread.stack = stack_finish(recorder);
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
