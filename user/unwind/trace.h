/* One subject's named frames, a verdict on them, its wait and its labels. */
#pragma once

#include "base/array.h"
#include "profile/profile.h"
#include "unwind/stack.h"
#include "unwind/waits.h"

/* Whose stack it is. That is any chain of frames, which need not be running on a thread. */
struct subject {
    pid_t pid;
    pid_t tid;            /* of the thread that runs it; 0 when there is none, or it is unknown */
    uint64_t interpreter; /* its address; 0 for a subject that is in none */
};

struct trace_frame {
    frame_id id;
    const struct py_frame *python; /* what it was named from; NULL unless it is Python's */
    bool is_import;                /* it stands for several, of which `python` is one */
};

/* The asyncio task that a thread was running. All zero when there was none, or no proof. */
struct running_task {
    uint64_t address;
    const char *name;      /* as get_name() gives it */
    const char *coroutine; /* the name of its function */
    /* That function's frame. NULL when it is not among the trace's, as inside a greenlet. */
    const struct py_frame *root;
    bool is_nested; /* its step has entered a further Context, or switched to a greenlet */
};

struct trace {
    struct subject subject;
    enum py_verdict verdict;
    /* An array, innermost first. Empty when the verdict is PY_STACK_TORN, and without native_all
     * for a subject that has no Python frame and is no worker. */
    struct trace_frame *frames;
    bool has_gaps;    /* markers stand for some of them */
    labels_id labels; /* of the request */
    struct running_task task;
    enum activity activity;
    struct wait wait; /* if the activity is a wait */
    bool holds_gil;
};

static inline bool trace_is_waiting(const struct trace *trace)
{
    return activity_is_sleep(trace->activity);
}

static inline bool trace_has_python_frames(const struct trace *trace)
{
    array_each(frame, trace->frames)
        if (frame->python)
            return true;
    return false;
}
