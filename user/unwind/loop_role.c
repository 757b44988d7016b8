#include "unwind/loop_role.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/environment.h"

#define MODULES_PAUSE (2 * SECOND)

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
    const struct py_frame *innermost, *task_caller;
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
    const struct py_frame *callee = NULL;
    array_each(frame, trace->frames) {
        if (!frame->python)
            continue;
        enum landmark landmark = landmark_of(frame->python, clues);
        if (ends_ascent(landmark, ascent.end))
            return (struct ascent){landmark, ascent.end, .has_work = ascent.has_work};
        ascent.end = landmark == LANDMARK_RUNNER ? LANDMARK_SET_UP : landmark;
        ascent.has_work |= landmark != LANDMARK_POLL;
        ascent.innermost = ascent.innermost ?: frame->python;
        if (callee && callee == trace->task.root)
            ascent.task_caller = frame->python;
        callee = frame->python;
    }
    return ascent;
}

struct module_job {
    struct py_runtime runtime;
    const char *name; /* a constant */
    bool is_found;
};

static void run_module_search(void *state, struct memory *memory)
{
    struct module_job *job = state;
    struct rationed_memory rationed;
    job->is_found = py_module_find(
        &job->runtime, rationed_memory_init(&rationed, memory, MODULE_READS_MOST), job->name);
}

static void discard_module_search(UNUSED void *state)
{
}

/* False also when a search has lately been in vain. */
static bool has_module(struct process *process, struct loop_clues *clues, const char *name)
{
    if (clock_now() < clues->modules_due)
        return false;
    struct module_job job = {process_info(process)->runtime, .name = name};
    MEMORY_RUN(process_memory(process), run_module_search, discard_module_search, &job);
    clues->modules_due = job.is_found ? 0 : clock_now() + MODULES_PAUSE;
    return job.is_found;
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
    clues->has_hub = clues->has_hub || (is_main_thread && has_module(process, clues, "gevent.hub"));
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
        has_module(process, clues, "uvloop.loop")) {
        clues->call_site = call_site_of(ascent->innermost);
        return LOOP_ROLE_IDLE;
    }
    return role_by_root(trace, ascent->end, process, clues);
}

enum loop_role trace_loop_role(const struct trace *trace, struct process *process,
                               struct loop_clues *clues)
{
    struct ascent ascent = ascend(trace, clues);
    clues->has_hub |= ascent.end == LANDMARK_HUB;
    if (ascent.end == LANDMARK_FORK)
        return LOOP_ROLE_NONE;
    return ends_ascent(ascent.end, LANDMARK_NONE)
               ? role_below_loop(trace, &ascent)
               : role_without_loop(trace, &ascent, process, clues);
}
