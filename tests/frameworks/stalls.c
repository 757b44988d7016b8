/* Stalls of event loops: each cause, loop, interpreter and sampler. */
#include "support/stalls.h"

#include "support/test.h"

/* clang-format off */
#define WITH_TASKS(X, ...)                                                                         \
    X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__) X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__)              \
    X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)            \
    X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__)
/* clang-format on */

TestSuite(stalls, .init = require_bpf);

static double seconds_of(json_t *stall)
{
    return json_number_value(json_object_get(stall, "seconds"));
}

static bool reports_frame(const struct stall_run *run, const char *frame)
{
    for (size_t i = 0; i < json_array_size(run->stalls); i++)
        if (stall_has_frame(json_array_get(run->stalls, i), frame))
            return true;
    return false;
}

/* Without a GIL, a whole thread runs in a Context. */
TEST_ON(WITH_TASKS, stalls, in_a_thread)
{
    struct stall_run run =
        WATCH_STALLS(python, "bpf", "thread", "compute", "idle", "nest", "executor", "callback");
    cr_assert_str_eq(text_at(assert_stalls(&run, "compute", "compute (", "computing"), "task"),
                     "doing-compute");
    assert_stalls(&run, "nest", "nest (", "blocking");
    json_t *callback = assert_stalls(&run, "block", "block (", "blocking");
    cr_assert(json_is_null(json_object_get(callback, "task")));
    cr_assert_str_eq(text_at(callback, "thread_name"), "looper");
    assert_no_more_stalls(&run);
}

Test(stalls, each_cause)
{
    struct stall_run run = WATCH_STALLS(python_require("3.12"), "bpf", "asyncio", "collect", "gil",
                                        "block_after_naps", "starve");
    cr_assert(stall_has_frame(assert_stalls(&run, "collect", "collect (", "gc"), "[gc]"));
    assert_stalls(&run, "hold_gil", "BaseEventLoop._run_once", "gil");
    assert_stalls(&run, "block_after_naps", "block (", "blocking");
    assert_stalls(&run, "starve", "starve (", "starved");
    assert_no_more_stalls(&run);
}

static void check_four_and_a_crowd(const char *python, const char *sampler, const char *loop)
{
    struct stall_run run =
        WATCH_STALLS(python_require(python), sampler, loop, "idle", "crowd", "four", "churn");
    cr_assert_lt(seconds_of(assert_stalls(&run, "block", "block (", "blocking")), 0.6);
    assert_no_more_stalls(&run);
}

Test(stalls, four_are_not_a_crowd)
{
    check_four_and_a_crowd("3.14", "bpf", "asyncio");
}

Test(stalls, polling)
{
    check_four_and_a_crowd("3.12", "poll", "asyncio");
}

Test(stalls, uvloop_that_the_program_runs_itself)
{
    check_four_and_a_crowd("web-3.12", "bpf", "bare_uvloop");
}

Test(stalls, a_step_that_switches_greenlets_is_one)
{
    struct stall_run run =
        WATCH_STALLS(python_require("greenlets-3.12"), "bpf", "asyncio", "switch");
    assert_stalls(&run, "switch", "spin (", "computing");
    assert_no_more_stalls(&run);
}

static void check_gevent(const char *python, const char *sampler)
{
    struct stall_run run = WATCH_STALLS(python_require(python), sampler, "gevent", "block", "idle",
                                        "churn", "compute", "idle");
    assert_stalls(&run, "block", "block (", "blocking");
    assert_stalls(&run, "compute", "compute (", "computing");
    assert_no_more_stalls(&run);
}

Test(stalls, gevent)
{
    check_gevent("greenlets-3.12", "bpf");
    check_gevent("greenlets-3.14", "bpf");
    check_gevent("greenlets_2-3.10", "poll");
}

Test(stalls, a_greenlet_that_hung_earlier)
{
    const char *const pythons[] = {"greenlets_2-3.10", "greenlets-3.12", "greenlets-3.14"};
    for (int i = 0; i < 3; i++) {
        struct process *target =
            START_TARGET(python_require(pythons[i]), "stalls.py", "gevent", "hang");
        process_send(target, "\n");
        process_wait_for(target, "hanging");
        struct process *watch = START_WATCH("--json", "-p", target->pid_text);
        cr_assert(json_is_true(json_object_get(await_line(watch, "hang ("), "ongoing")));
    }
}

Test(stalls, none_outside_the_loop)
{
    const char *const samplers[] = {"bpf", "poll"};
    for (int i = 0; i < 2; i++) {
        struct stall_run run =
            WATCH_STALLS(python_require("3.13"), samplers[i], "outside", "block", "compute");
        assert_no_more_stalls(&run);
    }
}

static void check_none(const char *python, const char *sampler, const char *loop)
{
    struct stall_run run = WATCH_STALLS(python_require(python), sampler, loop, "block", "compute");
    cr_assert(!reports_frame(&run, "block (") && !reports_frame(&run, "compute ("), "%s on %s",
              sampler, python);
}

Test(stalls, none_in_an_atexit_handler_of_gevent)
{
    check_none("greenlets-3.12", "bpf", "atexit");
    check_none("greenlets-3.14", "poll", "atexit");
    check_none("greenlets_2-3.10", "poll", "atexit");
}

Test(stalls, none_where_gevent_is_only_imported)
{
    check_none("greenlets-3.12", "bpf", "hubless");
}

static void check_child_of_step(const char *python, const char *sampler)
{
    struct process *target = START_TARGET(python_require(python), "stalls.py", "asyncio", "fork",
                                          "idle", "idle", "idle");
    struct stall_run run = watch_stalls_of(target, ARGS("--sampler", sampler, "-s"));
    cr_assert(!reports_frame(&run, "block ("), "%s on %s", sampler, python);
}

Test(stalls, none_in_the_child_of_a_step)
{
    check_child_of_step("3.11", "bpf");
    check_child_of_step("3.11", "poll");
    check_child_of_step("3.12", "poll");
    check_child_of_step("3.14", "poll");
}

/* A worker hangs in a step of its own loop, and so does the child that an earlier step forked. */
static void check_hung_family(const char *python)
{
    struct process *target =
        START_TARGET(python_require(python), "stalls.py", "worker", "fork_and_hang", "hang");
    process_send(target, "\n");
    wait_until(process_is_alive(target) && count_occurrences(target->out, "hanging") == 2);
    struct process *watch = START_WATCH("--json", "-s", "-p", target->pid_text);
    await_line(watch, "doing-hang");
    process_stop(watch, SIGINT);
    cr_assert(!strstr(watch->out, "fork_and_hang ("), "%s", watch->out);
}

Test(stalls, a_child_that_hung_earlier_counts_only_with_a_loop_of_its_own)
{
    check_hung_family("3.9");
    check_hung_family("3.13");
}

Test(stalls, idle_loops_are_none_when_their_snapshots_are_lost)
{
    struct process *target = START_TARGET(python_require("3.12"), "stalls.py", "deep");
    struct process *watch = START_WATCH("--json", "-p", target->pid_text);
    kill(watch->pid, SIGSTOP);
    wait_until(pid_state(watch->pid) == 'T');
    process_send(target, "\n");
    process_wait_for(target, "waiting");
    kill(watch->pid, SIGCONT);
    wait_until(pid_state(watch->pid) == 'S'); /* it has emptied the ring */
    assert_status(process_wait(target), 0);
    assert_status(process_wait(watch), 0);
    assert_no_more_stalls(&(struct stall_run){target, parse_lines(watch->out)});
}

static void check_uvicorn(const char *loop)
{
    struct process *server = START_TARGET(python_require("web-3.12"), "stalling_server.py", loop);
    struct stall_run run =
        watch_stalls_of(server, ARGS("--sampler", "bpf", "--endpoints", "--stall", "30ms"));
    json_t *query = assert_stalls(&run, "wait_for_database", "wait_for_database (", "blocking");
    cr_assert_str_eq(text_at(json_object_get(query, "labels"), "endpoint"), "/query");
    cr_assert(stall_has_frame(assert_stalls(&run, "dump", "dump (", "computing"), "dumps ("));
    cr_assert(stall_has_frame(assert_stalls(&run, "collect", "collect (", "gc"), "[gc]"));
    for (size_t i = 0; i < json_array_size(run.stalls); i++)
        cr_assert(!stall_has_frame(json_array_get(run.stalls, i), "threaded ("));
}

Test(stalls, uvicorn)
{
    check_uvicorn("asyncio");
}

Test(stalls, uvicorn_on_uvloop)
{
    check_uvicorn("uvloop");
}

/* The snapshots that are taken for a stall must not count as samples. */
static void check_store(bool is_idle, const char *act)
{
    struct process *record = RUN_SCRIPT(
        "echo | pybpf record --sampler bpf %s --stall 100ms --store store -- %s %s asyncio %s && "
        "pybpf report --incidents --json store && pybpf report -f raw -o - store | "
        "awk '/;%s \\(/ { sum += $NF } END { print \"samples\", sum + 0 }'",
        is_idle ? "--idle" : "", python_require("3.12")->path, target_path("stalls.py"), act, act);
    assert_status(record, 0);
    assert_contains(record->out, textf("\"doing-%s\"", act));
    char *times = strstr(record->out, textf("\n%s ", act)) + strlen(act) + 2;
    double seconds = strtod(times, &times), used = strtod(times, NULL);
    double expected = 100 * (is_idle ? seconds : used);
    double samples = number_after(record->out, "samples ");
    assert_between(samples, 0.7 * expected - 4, 1.3 * expected + 4);
}

Test(stalls, beside_a_cpu_profile)
{
    check_store(false, "compute");
}

Test(stalls, beside_a_wall_clock_profile)
{
    check_store(true, "block");
}
