#include "unwind/event_loop.h"

#include "base/array.h"
#include "base/text.h"

static bool is_function(const struct py_code *code, const char *name, const char *file)
{
    return code && text_equal(code->name, name) && text_ends_with(code->filename, file);
}

/* uvloop has no frames, so there it is the function that has started the loop. */
static bool calls_poll(const struct py_code *code)
{
    return is_function(code, "_run_once", "asyncio/base_events.py") ||
           is_function(code, "run", "asyncio/runners.py") ||
           is_function(code, "run", "uvloop/__init__.py");
}

bool trace_is_idle_loop(const struct trace *trace)
{
    if (!trace_is_waiting(trace) || trace->wait.kind != WAIT_IO)
        return false;
    array_each(frame, trace->frames) {
        if (!frame->python)
            continue;
        if (!is_function(frame->python->code, "select", "selectors.py"))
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
