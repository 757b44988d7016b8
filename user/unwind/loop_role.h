/* What a thread is doing for an event loop, of asyncio, uvloop or gevent, by its trace. */
#pragma once

#include "unwind/loop_queries.h"
#include "unwind/trace.h"

enum loop_role {
    LOOP_ROLE_UNKNOWN,  /* the frames that would tell are missing */
    LOOP_ROLE_NONE,     /* no loop waits for this code */
    LOOP_ROLE_IDLE,     /* it sleeps in the loop's poll */
    LOOP_ROLE_OWN,      /* the loop's own code, between two steps */
    LOOP_ROLE_STEP,     /* a task's step or a callback */
    LOOP_ROLE_GREENLET, /* one of gevent's */
    LOOP_ROLE_ASIDE,    /* perhaps another greenlet, to which a step may have switched */
};

/* What earlier traces of the thread have shown. Start with a zeroed struct. */
struct loop_clues {
    uint64_t call_site; /* of a frame that has called a loop which has no frames of its own */
    bool has_hub;       /* gevent's */
    struct py_main_greenlet main;
    enum loop_origin origin; /* of an asyncio loop, as last found */
    uint64_t modules_due, main_due;
};

/* Where a trace was taken. */
struct loop_moment {
    uint64_t state;
    uint64_t counter, version; /* the address of its context_ver, and the value then */
};

/* May read the process's memory. */
enum loop_role trace_loop_role(const struct trace *trace, struct process *process,
                               struct loop_moment moment, struct loop_clues *clues);
