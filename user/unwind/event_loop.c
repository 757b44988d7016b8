#include "unwind/event_loop.h"

#include "base/array.h"
#include "base/text.h"

/* uvloop has no frames, so there it is the function that has started the loop. */
static bool calls_poll(const struct py_code *code)
{
    return py_code_is(code, "_run_once", "asyncio/base_events.py") ||
           py_code_is(code, "run", "asyncio/runners.py") ||
           py_code_is(code, "run", "uvloop/__init__.py");
}

bool trace_is_idle_loop(const struct trace *trace)
{
    if (!trace_is_waiting(trace) || trace->wait.kind != WAIT_IO)
        return false;
    array_each(frame, trace->frames) {
        if (!frame->python)
            continue;
        if (!py_code_is(frame->python->code, "select", "selectors.py"))
            return calls_poll(frame->python->code) &&
                   (strstr(trace->wait.call, "poll") || strstr(trace->wait.call, "select"));
    }
    return false;
}

size_t trace_task_depth(const struct trace *trace)
{
    for (size_t i = 0; trace->task.root && i < array_length(trace->frames); i++)
        if (trace->frames[i].python == trace->task.root)
            return i + 1;
    return 0;
}
