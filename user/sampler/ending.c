#include "sampler/ending.h"

#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "sampler/last_words.h"
#include "sampler/off_duty.h"

/* What subprocess and posix_spawn leave with when the exec fails. The parent raises the error. */
#define EXIT_EXEC_FAILED 255
#define EXIT_SPAWN_FAILED 127
#define YOUTH SECOND
/* Celery's, for a worker that has done its share of tasks. It is sent SIGTERM too. */
#define EXIT_RECYCLED 155

/* Where a SIGTERM is the usual way to go: in `function`, or in its call of `callee`. */
static const struct quiet_place {
    const char *file, *function, *callee;
} quiet_places[] = {
    /* A pool ends its idle workers so, as at the end of `with Pool()`. */
    {"/multiprocessing/pool.py", "worker", "get"},
    {"/concurrent/futures/process.py", "_process_worker", "get"},
    /* It has shut down gracefully, and raises the signal again. */
    {"/uvicorn/server.py", "capture_signals", NULL},
};

/* Ctrl-C, or what pybpf passes on when it is itself told to end. */
static bool is_users_wish(const struct ending *ending)
{
    if (ending->sender.kind != SENDER_PROCESS)
        return ending->signal == SIGINT;
    return is_sent_by(&ending->sender, getpid()) && ending->signal != SIGUSR1 &&
           ending->signal != SIGUSR2;
}

static bool is_routine_exit(const struct ending *ending)
{
    int code = WEXITSTATUS(ending->status);
    if (!code) /* gunicorn's worker answers the request that has timed out, and then leaves */
        return ending->signal != SIGABRT;
    bool is_failed_start = !ending->signal && ending->age < YOUTH &&
                           (code == EXIT_EXEC_FAILED || code == EXIT_SPAWN_FAILED);
    return ending->is_fork && (is_failed_start || code == EXIT_RECYCLED);
}

bool ending_is_incident(const struct ending *ending)
{
    return !is_users_wish(ending) && !(WIFEXITED(ending->status) && is_routine_exit(ending));
}

static bool is_in_place(const struct quiet_place *place, const struct py_code *code,
                        const struct py_code *callee)
{
    return py_code_is(code, place->function, place->file) &&
           (!place->callee || (callee && text_equal(callee->name, place->callee)));
}

static bool is_in_quiet_place(const struct trace *trace)
{
    const struct py_code *callee = NULL;
    array_each(frame, trace->frames) {
        if (!frame->python)
            continue;
        for (size_t i = 0; i < COUNT_OF(quiet_places); i++)
            if (is_in_place(&quiet_places[i], frame->python->code, callee))
                return true;
        callee = frame->python->code;
    }
    return false;
}

bool ending_is_orderly_in(const struct ending *ending, const struct snapshot *snapshot,
                          const struct trace *trace)
{
    struct child_life life = {ending->is_fork, ending->age};
    return ending->signal == SIGTERM &&
           (is_in_quiet_place(trace) ||
            (ending->is_by_python && child_is_off_duty(life, snapshot, trace)));
}

struct death ending_as_death(const struct ending *ending)
{
    return (struct death){
        .signal = ending->signal,
        .exit_code = WIFEXITED(ending->status) ? WEXITSTATUS(ending->status) : NO_EXIT_CODE,
        .is_oom = ending->is_oom,
        .sender = ending->sender.pid,
    };
}
