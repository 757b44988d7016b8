#include "unwind/loop_role.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"

/* After a query that was in vain. */
#define QUERY_PAUSE (2 * SECOND)

enum landmark {
    LANDMARK_NONE,
    LANDMARK_LOOP,      /* all that it calls holds the loop up */
    LANDMARK_RUNNER,    /* the same, but for setting the loop up: uvloop has no frames */
    LANDMARK_CALL_SITE, /* as in struct loop_clues */
    LANDMARK_HUB,
    LANDMARK_HANDLE,
    LANDMARK_POLL,
    LANDMARK_SET_UP,
    LANDMARK_FORK,   /* what it calls may run in a child, which has its parent's frames */
    LANDMARK_MAIN,   /* as the root: the thread's first greenlet, which gevent does not run */
    LANDMARK_THREAD, /* the same, unless gevent has patched threads */
};

/* The first row that fits counts. NULL fits any name. */
static const struct {
    const char *name, *file;
    enum landmark landmark;
} LANDMARKS[] = {
    {"_run_once", "asyncio/base_events.py", LANDMARK_LOOP},
    {"run_forever", "asyncio/base_events.py", LANDMARK_LOOP},
    {"_run", "asyncio/events.py", LANDMARK_HANDLE},
    {"run", "asyncio/runners.py", LANDMARK_RUNNER},
    {"run", "uvloop/__init__.py", LANDMARK_RUNNER},
    {NULL, "asyncio/runners.py", LANDMARK_SET_UP},
    {"new_event_loop", "", LANDMARK_SET_UP},
    {"run_until_complete", "asyncio/base_events.py", LANDMARK_SET_UP},
    {"select", "selectors.py", LANDMARK_POLL},
    {"run", "gevent/hub.py", LANDMARK_HUB},
    {"run", "gevent/_ffi/loop.py", LANDMARK_POLL},
    {"run", "gevent/libev/corecffi.py", LANDMARK_POLL},
    {"run", "gevent/libuv/loop.py", LANDMARK_POLL},
    {"_bootstrap", "multiprocessing/process.py", LANDMARK_FORK},
    {"_bootstrap", "billiard/process.py", LANDMARK_FORK},
    {"<module>", "", LANDMARK_MAIN},
    {"_run_module_as_main", "", LANDMARK_MAIN},
    {"_shutdown", "threading.py", LANDMARK_MAIN},
    {"_bootstrap", "threading.py", LANDMARK_THREAD},
};

static uint64_t call_site_of(const struct py_frame *frame)
{
    uint64_t words[] = {frame->identity, frame->copy->address, (uint32_t)frame->copy->position};
    return hash_bytes(words, sizeof(words));
}

static enum landmark landmark_of(const struct py_frame *frame, const struct loop_clues *clues)
{
    if (clues->call_site == call_site_of(frame))
        return LANDMARK_CALL_SITE;
    for (size_t i = 0; frame->code && i < COUNT_OF(LANDMARKS); i++)
        if ((!LANDMARKS[i].name || text_equal(frame->code->name, LANDMARKS[i].name)) &&
            text_ends_with(frame->code->filename, LANDMARKS[i].file))
            return LANDMARKS[i].landmark;
    return LANDMARK_NONE;
}

/* The frames from the innermost out to the nearest loop, or else to the root. */
struct ascent {
    enum landmark end, callee;
    bool has_work; /* a frame on the way is not the loop's own */
    const struct py_frame *innermost, *outermost, *task_caller;
};

static bool ends_ascent(enum landmark landmark, enum landmark callee)
{
    return landmark == LANDMARK_LOOP || landmark == LANDMARK_CALL_SITE ||
           landmark == LANDMARK_HUB || landmark == LANDMARK_FORK ||
           (landmark == LANDMARK_RUNNER && callee != LANDMARK_SET_UP && callee != LANDMARK_RUNNER);
}

static struct ascent ascend(const struct trace *trace, const struct loop_clues *clues)
{
    struct ascent ascent = {0};
    array_each(frame, trace->frames) {
        if (!frame->python)
            continue;
        enum landmark landmark = landmark_of(frame->python, clues);
        if (ends_ascent(landmark, ascent.end))
            return (struct ascent){landmark, ascent.end, ascent.has_work,
                                   .outermost = frame->python};
        ascent.end = landmark == LANDMARK_RUNNER ? LANDMARK_SET_UP : landmark;
        ascent.has_work |= landmark != LANDMARK_POLL;
        ascent.innermost = ascent.innermost ?: frame->python;
        if (ascent.outermost && ascent.outermost == trace->task.root)
            ascent.task_caller = frame->python;
        ascent.outermost = frame->python;
    }
    return ascent;
}

/* False also when a search has lately been in vain. */
static bool has_module(bool (*query)(struct process *), struct process *process,
                       struct loop_clues *clues)
{
    if (clock_now() < clues->modules_due)
        return false;
    bool is_found = query(process);
    clues->modules_due = is_found ? 0 : clock_now() + QUERY_PAUSE;
    return is_found;
}

static bool sleeps_in(const struct trace *trace, const char *call)
{
    return trace_is_waiting(trace) && strstr(trace->wait.call, call);
}

/* A loop that is known only by its caller may wait for work in any way. */
static enum loop_role role_below_loop(const struct trace *trace, const struct ascent *ascent)
{
    if (ascent->has_work && ascent->end == LANDMARK_LOOP && ascent->callee != LANDMARK_HANDLE)
        return LOOP_ROLE_OWN;
    if (ascent->has_work)
        return ascent->end == LANDMARK_HUB ? LOOP_ROLE_GREENLET : LOOP_ROLE_STEP;
    bool waits = trace_is_waiting(trace) && trace->wait.kind != WAIT_GIL;
    bool is_idle = sleeps_in(trace, "poll") || sleeps_in(trace, "select") ||
                   sleeps_in(trace, "restart_syscall") ||
                   (waits && ascent->end == LANDMARK_CALL_SITE && trace->wait.kind != WAIT_SLEEP);
    return is_idle ? LOOP_ROLE_IDLE : LOOP_ROLE_OWN;
}

/* A greenlet's frames start at its own function, and nothing in them says who runs it. */
static enum loop_role role_by_root(const struct trace *trace, enum landmark root,
                                   struct process *process, struct loop_clues *clues)
{
    bool is_main_thread = trace->subject.tid == trace->subject.pid;
    if (root == LANDMARK_MAIN || (root == LANDMARK_THREAD && !is_main_thread))
        return LOOP_ROLE_NONE;
    clues->has_hub =
        clues->has_hub || (is_main_thread && has_module(loop_query_has_hub, process, clues));
    return clues->has_hub ? LOOP_ROLE_GREENLET : LOOP_ROLE_ASIDE;
}

static enum loop_role role_without_loop(const struct trace *trace, const struct ascent *ascent,
                                        struct process *process, struct loop_clues *clues)
{
    if (ascent->task_caller)
        clues->call_site = call_site_of(ascent->task_caller);
    if (trace->task.address)
        return LOOP_ROLE_STEP;
    if (!ascent->innermost || trace->has_gaps || trace->verdict != PY_STACK_WHOLE)
        return LOOP_ROLE_UNKNOWN;
    if (sleeps_in(trace, "epoll_pwait") && landmark_of(ascent->innermost, clues) != LANDMARK_POLL &&
        has_module(loop_query_has_uvloop, process, clues)) {
        clues->call_site = call_site_of(ascent->innermost);
        return LOOP_ROLE_IDLE;
    }
    return role_by_root(trace, ascent->end, process, clues);
}

static void note_hub(const struct py_frame *run, struct process *process, struct loop_clues *clues)
{
    clues->has_hub = true;
    if (clues->main.body || clock_now() < clues->main_due)
        return;
    clues->main = loop_query_main_greenlet(process, run->copy->address);
    clues->main_due = clock_now() + QUERY_PAUSE;
}

/* Its frames start at any function when C calls one: an atexit handler, or a server's callback.
 * What runs now is what ran then only if the thread has not switched since. */
static bool is_main_greenlet(const struct py_frame *root, struct process *process,
                             struct loop_moment moment, const struct loop_clues *clues)
{
    if (clues->main.root)
        return root->copy->address == clues->main.root;
    struct memory *memory = process_memory(process);
    return py_main_greenlet_is_running(&clues->main, memory) &&
           memory_word(memory, moment.counter) == moment.version;
}

/* Only the thread that forks goes on in a child, as its first. */
static bool is_parents_step(const struct trace *trace, struct process *process,
                            struct loop_moment moment, struct loop_clues *clues)
{
    if (trace->subject.tid == trace->subject.pid && clues->origin != LOOP_ORIGIN_OWN)
        clues->origin =
            loop_query_origin(process, trace->subject.interpreter, moment.state) ?: clues->origin;
    return clues->origin == LOOP_ORIGIN_PARENT;
}

enum loop_role trace_loop_role(const struct trace *trace, struct process *process,
                               struct loop_moment moment, struct loop_clues *clues)
{
    struct ascent ascent = ascend(trace, clues);
    if (ascent.end == LANDMARK_FORK)
        return LOOP_ROLE_NONE;
    if (ascent.end == LANDMARK_HUB)
        note_hub(ascent.outermost, process, clues);
    enum loop_role role = ends_ascent(ascent.end, LANDMARK_NONE)
                              ? role_below_loop(trace, &ascent)
                              : role_without_loop(trace, &ascent, process, clues);
    if (role == LOOP_ROLE_GREENLET && is_main_greenlet(ascent.outermost, process, moment, clues))
        return LOOP_ROLE_NONE;
    if (role == LOOP_ROLE_STEP && is_parents_step(trace, process, moment, clues))
        return LOOP_ROLE_NONE;
    return role;
}
