/* Suspended greenlets in dumps: each layout, gevent, eventlet and SQLAlchemy. */
#include "support/greenlets.h"

#include "base/array.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/instances.h"
#include "cpython/object.h"
#include "cpython/task.h"
#include "support/attached.h"
#include "support/busy_loop.h"
#include "support/core.h"
#include "support/recording.h"

#define SERVER "greenlets/hung_server.py"
#define ORM "greenlets/orm.py"

/* clang-format off */
#define ON_EACH(X, name)                                                                           \
    X(name, alone, 3, 8) X(name, alone, 3, 9) X(name, alone, 3, 11) X(name, alone, 3, 13)          \
    X(name, alone, 3, 14t) X(name, alone, 3, 15) X(name, earlier, 3, 8) X(name, earlier, 3, 11)    \
    X(name, earlier, 3, 12) X(name, earlier, 3, 13) X(name, earlier, 3, 14)
#define IN_SET(name, set, major, minor)                                                            \
    Test(greenlets, name##_##set##_##major##_##minor)                                              \
    { name(python_require("greenlets_" #set "-" #major "." #minor)); }
#define WITH_LIBRARIES(name)                                                                       \
    Test(greenlets, name##_3_10) { name(python_require("greenlets_2-3.10")); }                       \
    Test(greenlets, name##_3_12) { name(python_require("greenlets-3.12")); }                       \
    Test(greenlets, name##_3_14) { name(python_require("greenlets-3.14")); }
/* clang-format on */

static const struct python *newest(void)
{
    return python_require("greenlets-3.12");
}

static json_t *dump_at_rest(const struct process *target)
{
    wait_until_asleep(target->pid);
    return DUMP("--tasks", "-p", target->pid_text);
}

static void equal_gr_frame(const struct python *python)
{
    struct process *target = START_TARGET(python, QUIET_GREENLETS);
    assert_greenlets_expected(target, dump_at_rest(target));
}
ON_EACH(IN_SET, equal_gr_frame)
WITH_LIBRARIES(equal_gr_frame)

static void of_a_thread_that_a_fork_ended_are_left_out(const struct python *python)
{
    struct process *target = START_TARGET(python, QUIET_GREENLETS, "forked", "threaded");
    pid_t child = (pid_t)number_after(target->out, "child ");
    wait_until_asleep(child);
    struct process *pybpf = RUN_PYBPF("dump", "--tasks", "--json", "-p", textf("%d", child));
    cr_assert_str_empty(pybpf->err);
    assert_greenlets_expected(target, dump_parse(pybpf));
}
WITH_LIBRARIES(of_a_thread_that_a_fork_ended_are_left_out)

Test(greenlets, with_many_different_functions_are_kept)
{
    struct process *target = START_TARGET(newest(), QUIET_GREENLETS, "varied");
    assert_greenlets_expected(target, dump_at_rest(target));
}

static void in_a_core(const struct python *python)
{
    struct process *target = START_TARGET(python, QUIET_GREENLETS);
    assert_greenlets_expected(target, DUMP("--tasks", "--core", make_core(target)));
}
IN_SET(in_a_core, earlier, 3, 8)
IN_SET(in_a_core, alone, 3, 13)
IN_SET(in_a_core, alone, 3, 14t)

Test(greenlets, are_found_under_any_allocator)
{
    for (const char *const *name = ARGS("malloc", "debug", "mimalloc"); *name; name++) {
        struct process_options options = {.environment = ARGS(textf("PYTHONMALLOC=%s", *name))};
        struct process *target = python_start_target(python_require("greenlets_alone-3.13"),
                                                     ARGS(QUIET_GREENLETS), &options);
        assert_greenlets_expected(target, dump_at_rest(target));
    }
    struct process *target = START_TARGET(newest(), QUIET_GREENLETS, "large");
    assert_greenlets_expected(target, dump_at_rest(target));
}

static bool count_object(void *count, UNUSED uint64_t object, UNUSED uint64_t type)
{
    ++*(size_t *)count;
    return true;
}

static double rollup_kib(pid_t pid, const char *field)
{
    return number_after(RUN("cat", textf("/proc/%d/smaps_rollup", pid))->out, field);
}

/* The child shares 256 MiB of data with its parent, and has as much that it never touched. */
static void leave_data_alone(const struct python *python)
{
    struct process *target = START_TARGET(python, QUIET_GREENLETS, "forked");
    struct process child = {.pid = (pid_t)number_after(target->out, "child ")};
    wait_until_asleep(child.pid);
    struct attached *attached = attach(&child);
    const struct py_runtime *runtime = &attached->runtime;
    double private = rollup_kib(child.pid, "Private_Dirty:");
    double anonymous = rollup_kib(child.pid, "Anonymous:");
    uint64_t module = py_module_find(runtime, attached->memory, "greenlet");
    AUTO_ARRAY uint64_t *types = py_type_family(
        runtime, attached->memory, py_attribute_get(runtime, attached->memory, module, "greenlet"));
    size_t count = 0;
    struct py_search_totals totals = py_instances_find(
        &(struct py_instance_search){runtime, attached->memory, attached->live.space.mappings,
                                     child.pid, types, module, count_object, &count});
    cr_assert_geq(count, count_occurrences(target->out, "expect "));
    assert_between(totals.scanned, 512 * KIB, 32 * MIB);
    assert_greenlets_expected(target, DUMP("--tasks", "-p", textf("%d", child.pid)));
    cr_assert_leq(rollup_kib(child.pid, "Private_Dirty:"), private);
    cr_assert_leq(rollup_kib(child.pid, "Anonymous:"), anonymous);
    cr_assert_eq(pid_status_number(child.pid, "RssShmem"), 0);
}
IN_SET(leave_data_alone, alone, 3, 9)
IN_SET(leave_data_alone, alone, 3, 13)
IN_SET(leave_data_alone, alone, 3, 14t)

Test(greenlets, release_1_is_refused_by_name)
{
    struct process *target = START_TARGET(python_require("greenlets_unfit-3.9"), QUIET_GREENLETS);
    struct process *pybpf = RUN_PYBPF("dump", "--tasks", "-p", target->pid_text);
    assert_contains(pybpf->err, "greenlet 1.1.3 on CPython 3.9");
    assert_contains(pybpf->out, "rest (");
    assert_lacks(pybpf->out, "pause (");
}

/* A line for each task or greenlet: its name, its frames, and what it awaits. */
static const char *outline(json_t *dump)
{
    const char *lines = "\n";
    size_t i, j;
    json_t *thread, *task;
    json_array_foreach(dump, i, thread)
    {
        json_array_foreach(json_object_get(thread, "tasks"), j, task)
        {
            json_t *awaits = json_object_get(task, "awaits");
            double delay = json_number_value(json_object_get(awaits, "delay"));
            lines = textf("%s%s: %s [%s%s] %s\n", lines, text_at(task, "name"), dump_stack(task),
                          text_at(awaits, "kind"), delay ? textf(" %g", delay) : "",
                          text_at(task, "caveat"));
        }
    }
    return lines;
}

static void assert_lines(const char *lines, size_t count, const char *pattern)
{
    struct process *grep = START("grep", "-cE", pattern);
    process_send(grep, lines);
    cr_assert_eq(strtoul(process_wait(grep)->out, NULL, 10), count, "/%s/ in:%.9000s", pattern,
                 lines);
}

Test(greenlets, chains_that_release_3_0_0_cuts_say_so)
{
    struct process *target = START_TARGET(python_require("greenlets_unfit-3.12"), QUIET_GREENLETS);
    assert_lines(outline(dump_at_rest(target)), 2, "^Courier: .*pause.*\\] .+");
}

static const char *awaiting(const char *chain, enum py_await_kind kind)
{
    return textf("%s.* \\[%s\\]", chain, py_await_name(kind));
}

static const char *outline_server(const struct python *python, const char *library)
{
    struct process *target = START_TARGET(python, SERVER, library);
    const char *lines = outline(dump_at_rest(target));
    assert_lines(lines, 1, awaiting(";application;slow_query;", AWAIT_STREAM));
    assert_lines(lines, 1, ";application;long_retry;sleep.* \\[.* 1800\\]");
    assert_lines(lines, 1, "^main: <module>;main;sleep.* \\[.* 3600\\]");
    assert_lines(lines, 1, awaiting("at_semaphore", AWAIT_SEMAPHORE));
    assert_lines(lines, 2, awaiting("at_event", AWAIT_EVENT));
    assert_lines(lines, 70, awaiting("at_empty_queue", AWAIT_QUEUE));
    assert_lines(lines, 1, awaiting("at_full_queue", AWAIT_QUEUE));
    assert_lines(lines, 1, "past_event \\[\\]");
    assert_contains(RUN_PYBPF("dump", "-p", target->pid_text)->err, "--tasks");
    return lines;
}

static void of_gevent(const struct python *python)
{
    const char *lines = outline_server(python, "gevent");
    assert_lines(lines, 1, awaiting("^Greenlet: .*;application;locked_cache", AWAIT_LOCK));
    assert_lines(lines, 1, "^Hub: (Hub.)?run \\[\\]");
}
WITH_LIBRARIES(of_gevent)

static void of_eventlet(const struct python *python)
{
    const char *lines = outline_server(python, "eventlet");
    assert_lines(lines, 1, awaiting("^GreenThread: .*;application;locked_cache", AWAIT_SEMAPHORE));
}
WITH_LIBRARIES(of_eventlet)

Test(greenlets, have_their_variables)
{
    struct process *target = START_TARGET(newest(), QUIET_GREENLETS);
    wait_until_asleep(target->pid);
    assert_contains(RUN_PYBPF("dump", "--tasks", "-l", "-p", target->pid_text)->out,
                    "marker: \"paused\"");
}

#define READER_CHAIN                                                                               \
    "load_orders;[^;]*execute;greenlet_spawn;[^;]*execute;.*do_execute;.*await_(only)?;.*_execute"

static void of_sqlalchemy(const struct python *python)
{
    const char *lines = outline(dump_at_rest(START_TARGET(python, ORM)));
    assert_lines(lines, 1, "^reader: " READER_CHAIN);
    assert_lines(lines, 1, "do_execute");
    lines = outline(dump_at_rest(START_TARGET(python, ORM, "blocking")));
    assert_lines(lines, 1, "^reader: " READER_CHAIN);
    assert_lines(lines, 1, "^blocker: upgrade;[^;]*run_sync;greenlet_spawn;migrate \\[");
}
WITH_LIBRARIES(of_sqlalchemy)

Test(greenlets, a_recording_has_the_frames_of_sqlalchemy)
{
    struct process *target = START_TARGET(newest(), ORM);
    struct process *pybpf =
        RUN_PYBPF("record", "--tasks", "-d", "1", "-f", "raw", "-o", "-", "-p", target->pid_text);
    assert_status(pybpf, 0);
    assert_lines(pybpf->out, 1, "load_orders.*greenlet_spawn.*do_execute.*\\[await: ");
}

static void stay_true_under_gevent(const struct python *python)
{
    assert_chains_true(python, 100, ARGS("greenlets", "gevent"));
}
WITH_LIBRARIES(stay_true_under_gevent)

static void stay_true_when_bare(const struct python *python)
{
    assert_chains_true(python, 100, ARGS("greenlets"));
}
IN_SET(stay_true_when_bare, earlier, 3, 11)
IN_SET(stay_true_when_bare, alone, 3, 13)
IN_SET(stay_true_when_bare, alone, 3, 14t)

Test(greenlets, tear_without_the_proof)
{
    struct busy_loop *loop =
        busy_loop_start(python_require("greenlets_alone-3.13"), 100, ARGS("greenlets"));
    wait_until(busy_loop_sweep(loop, 1000, false).torn > 0);
}
