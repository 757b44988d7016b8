#include "sampler/off_duty.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/futex.h"
#include "sampler/frameless.h"

#define LONGEST_START (5 * SECOND)

enum stage {
    STAGE_WORKING,
    STAGE_STARTING,
    STAGE_BETWEEN, /* two tasks, or its work and its start or end */
};

static const struct py_code *code_of(const struct trace_frame *frame)
{
    return frame->python ? frame->python->code : NULL;
}

static bool is_beside(const struct py_code *code, const struct py_code *other)
{
    size_t folder = text_base_name(other->filename) - other->filename;
    return strncmp(code->filename, other->filename, folder) == 0;
}

/* Process._bootstrap calls `run`, which a subclass may give any name, and these. */
static bool is_housekeeping(const struct py_code *callee, const struct py_code *bootstrap)
{
    static const char *const files[] = {"/threading.py", "/weakref.py", "/_weakrefset.py",
                                        "<frozen importlib._bootstrap>"};
    bool is_known = is_beside(callee, bootstrap);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        is_known |= text_ends_with(callee->filename, files[i]);
    return is_known && !text_equal(callee->name, "run");
}

static enum stage stage_below(const struct trace *trace, const struct trace_frame *bootstrap)
{
    const struct py_code *callee = NULL;
    bool has_other_code = false;
    for (const struct trace_frame *frame = trace->frames; frame < bootstrap; frame++) {
        callee = code_of(frame) ?: callee;
        has_other_code |= callee && !is_beside(callee, code_of(bootstrap));
    }
    return has_other_code && !is_housekeeping(callee, code_of(bootstrap)) ? STAGE_WORKING
                                                                          : STAGE_BETWEEN;
}

static bool starts_child(const struct py_code *code, struct child_life life)
{
    return py_code_is(code, "spawn_main", "/multiprocessing/spawn.py") ||
           (life.is_fork && (py_code_is(code, "main", "/multiprocessing/forkserver.py") ||
                             py_code_is(code, "_launch", "/multiprocessing/popen_fork.py")));
}

static bool runs_at_exit(const struct py_code *outermost)
{
    return py_code_is(outermost, "_shutdown", "/threading.py") ||
           py_code_is(outermost, "_exit_function", "/multiprocessing/util.py");
}

/* At either end of a spawned child's life, nothing says that it is one. */
static enum stage stage_of(struct child_life life, const struct snapshot *snapshot,
                           const struct trace *trace)
{
    const struct py_code *outermost = NULL;
    bool is_importing = false;
    array_each(frame, trace->frames) {
        outermost = code_of(frame) ?: outermost;
        is_importing |= frame->is_import;
        if (py_code_is(code_of(frame), "_bootstrap", "/multiprocessing/process.py"))
            return stage_below(trace, frame);
        if (starts_child(code_of(frame), life))
            return STAGE_STARTING;
    }
    if (snapshot->phase >= PHASE_ENDING || runs_at_exit(outermost))
        return STAGE_BETWEEN;
    bool is_young = !life.is_fork && life.age < LONGEST_START;
    return is_young && (is_importing || !trace_is_past_start(trace)) ? STAGE_STARTING
                                                                     : STAGE_WORKING;
}

/* A signal is taken as a call returns, whether or not that had slept. These are what a healthy
 * worker does by the way. Any other may be a task that is a function in C, or a hang. */
static bool is_in_passing(const struct system_call *call, enum stage stage)
{
    static const char *const calls[] = {"close", "openat",     "newfstatat", "fstat",    "stat",
                                        "statx", "getdents64", "ioctl",      "fcntl",    "write",
                                        "mmap",  "munmap",     "mremap",     "mprotect", "madvise",
                                        "brk",   "getrandom",  "clone",      "clone3",   "execve"};
    if (call->number == SYS_futex)
        return futex_command_of(call) == FUTEX_COMMAND_WAKE;
    struct wait wait = wait_classify(call, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_equal(wait.call, calls[i]))
            return true;
    bool is_unknown = !*wait.call || text_starts_with(wait.call, "syscall ");
    return is_unknown || (stage == STAGE_STARTING && strstr(wait.call, "read"));
}

bool child_is_off_duty(struct child_life life, const struct snapshot *snapshot,
                       const struct trace *trace)
{
    if (trace->has_gaps || trace->verdict == PY_STACK_TORN)
        return false;
    enum stage stage = stage_of(life, snapshot, trace);
    return stage != STAGE_WORKING && is_in_passing(&snapshot->call, stage);
}
