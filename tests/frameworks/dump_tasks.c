/* `dump --tasks` on real servers whose requests hang, and leave tasks behind. */
#include "base/util.h"
#include "support/core.h"
#include "support/dump.h"

static size_t count_tasks(json_t *thread, const char *stack_end, const char *awaits,
                          const char *endpoint)
{
    size_t i, count = 0;
    json_t *task;
    json_array_foreach(json_object_get(thread, "tasks"), i, task)
    {
        count += text_ends_with(dump_stack(task), stack_end) &&
                 text_equal(text_at(json_object_get(task, "awaits"), "kind"), awaits) &&
                 text_equal(text_at(json_object_get(task, "labels"), "endpoint"), endpoint);
    }
    return count;
}

static void check_server(struct process *server, const char *thread_name)
{
    struct process *plain = RUN_PYBPF("dump", "-p", server->pid_text);
    assert_lacks(plain->out, "audit");
    assert_contains(plain->err, "has asyncio tasks; add --tasks");

    struct process *text = RUN_PYBPF("dump", "--tasks", "-p", server->pid_text);
    assert_status(text, 0);
    assert_contains(text->out, "\n176 × audit, awaiting Lock (the same one, at 0x");
    assert_contains(text->out, ", awaiting Event (3 different ones)");
    cr_assert_eq(count_occurrences(text->out, "    call_upstream ("), 1, "%s", text->out);

    json_t *thread =
        dump_thread_named(DUMP("--tasks", "--endpoints", "-p", server->pid_text), thread_name);
    cr_assert_eq(count_tasks(thread, "audit;__aenter__;acquire", "Lock", ""), 176);
    cr_assert_eq(count_tasks(thread, ";hang;call_upstream;wait", "Event", "/hang/{key}"), 3);
}

static struct process *start_server(const char *environment, const char *kind, const char *loop)
{
    require_root();
    return START_TARGET(python_require(environment), "tasks/hung_server.py", kind, loop);
}

Test(dump_tasks, fastapi_on_the_stock_loop)
{
    check_server(start_server("web-3.12", "fastapi", "asyncio"), "MainThread");
}

Test(dump_tasks, fastapi_on_uvloop)
{
    check_server(start_server("web-3.12", "fastapi", "uvloop"), "MainThread");
}

Test(dump_tasks, fastapi_on_a_second_thread)
{
    check_server(start_server("web-3.12", "thread", "uvloop"), "server");
}

Test(dump_tasks, aiohttp)
{
    check_server(start_server("frameworks-3.12", "aiohttp", NULL), "MainThread");
}

/* Gives how many of the tasks of that name are marked. The others must await all `children`. */
static size_t count_partial(json_t *dump, const char *name, size_t tasks, size_t children)
{
    size_t i, count = 0, partial = 0;
    json_t *task;
    json_array_foreach(json_object_get(dump_thread_named(dump, "MainThread"), "tasks"), i, task)
    {
        json_t *awaits = json_object_get(task, "awaits");
        if (!text_equal(text_at(task, "name"), name))
            continue;
        count++;
        cr_assert_str_eq(text_at(awaits, "kind"), "gather");
        if (json_is_true(json_object_get(awaits, "partial")))
            partial++;
        else
            cr_assert_eq(json_array_size(json_object_get(awaits, "tasks")), children);
    }
    cr_assert_eq(count, tasks);
    return partial;
}

Test(dump_tasks, links_that_are_left_out_are_marked)
{
    require_root();
    struct process *target = START_TARGET(python_default(), "tasks/gathers.py", "1000", "300", "0");
    wait_until_asleep(target->pid);
    json_t *dump = DUMP("--tasks", "-p", target->pid_text);
    cr_assert_eq(count_partial(dump, "sharer", 300, 1000), 300 - 1 - 100);
    cr_assert_eq(count_partial(dump, "loner", 1, 1000), 0);
    cr_assert_eq(count_partial(dump, "nested", 1, 1), 1);
    const char *text = RUN_PYBPF("dump", "--tasks", "-p", target->pid_text)->out;
    const char *line = "\n199 × share, awaiting gather [awaited tasks not all read]: \"sharer\"\n";
    cr_assert_eq(count_occurrences(text, line), 2, "%s", text);
    assert_contains(text, "\n101 × share, awaiting gather: \"sharer\"\n    1000 × leaf");
}

Test(dump_tasks, a_huge_gather_on_a_saturated_loop_is_whole_or_marked)
{
    require_root();
    struct process *target = START_TARGET(python_default(), "tasks/gathers.py", "20000", "0", "10");
    count_partial(DUMP("--tasks", "-p", target->pid_text), "loner", 1, 20000);
}

static const char *value_in(json_t *frame, const char *name)
{
    size_t i;
    json_t *local;
    json_array_foreach(json_object_get(frame, "locals"), i, local)
    {
        if (text_equal(text_at(local, "name"), name))
            return text_at(local, "repr");
    }
    return "<unverified>";
}

/* False when its values are not claimed. */
static bool check_step(json_t *task)
{
    json_t *frames = json_object_get(task, "frames");
    json_t *root = json_array_get(frames, json_array_size(frames) - 1);
    json_t *callee = json_array_get(frames, json_array_size(frames) - 2);
    const char *label = text_at(json_object_get(task, "labels"), "parity");
    cr_assert_str_eq(label, text_at(callee, "name"));
    const char *outer = value_in(root, "step"), *inner = value_in(callee, "negative");
    if (*outer == '<' || *inner == '<')
        return false;
    long step = strtol(outer, NULL, 10);
    cr_assert_eq(strtol(inner, NULL, 10), -step);
    cr_assert_str_eq(label, step % 2 ? "odd" : "even");
    return true;
}

static size_t check_steps(const struct process *target, const char *sampler)
{
    json_t *dump = DUMP("--tasks", "-l", "--label-from", "parity=spin:state.parity", "--sampler",
                        sampler, "-p", target->pid_text);
    size_t i, count = 0;
    json_t *task;
    json_array_foreach(json_object_get(dump_thread_named(dump, "MainThread"), "tasks"), i, task)
    {
        if (text_equal(text_at(task, "name"), "spin") &&
            json_is_false(json_object_get(task, "running")))
            count += check_step(task);
    }
    return count;
}

Test(dump_tasks, values_and_labels_on_a_saturated_loop_are_of_the_step_that_is_shown)
{
    require_root();
    struct process *target = START_TARGET(python_default(), "tasks/gathers.py", "0", "0", "50");
    size_t by_interrupt = 0, by_polling = 0;
    wait_until((by_interrupt += check_steps(target, "bpf")) >= 300);
    wait_until((by_polling += check_steps(target, "poll")) >= 100);
}

/* clang-format off */
#define FORK_PYTHONS(X, ...)                                                                       \
    X(3_8, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_13t, __VA_ARGS__)          \
    X(3_14, __VA_ARGS__)
/* clang-format on */

static void check_pool(const struct process *target)
{
    wait_until(strstr(RUN_PYBPF("dump", "--tasks", "-s", "-p", target->pid_text)->out,
                      "\n1 × in_child, awaiting timer"));
    struct process *pybpf = RUN_PYBPF("dump", "--tasks", "-s", "-p", target->pid_text);
    cr_assert_str_empty(pybpf->err);
    cr_assert_eq(count_occurrences(pybpf->out, "    in_parent ("), 1, "%s", pybpf->out);
    assert_contains(pybpf->out, "\n3 × in_parent");
    assert_lacks(pybpf->out, "no known thread");
    cr_assert_str_eq(RUN_PYBPF("dump", "-s", "-p", target->pid_text)->err,
                     "pybpf: 2 processes have asyncio tasks; add --tasks to see them\n");
}

TEST_ON(FORK_PYTHONS, dump_tasks, a_pool_does_not_repeat_the_tasks_of_its_parent)
{
    require_root();
    check_pool(START_TARGET(python, "tasks/forked_pool.py", "asyncio"));
}

Test(dump_tasks, a_pool_does_not_repeat_the_tasks_of_uvloop)
{
    require_root();
    check_pool(START_TARGET(python_require("web-3.12"), "tasks/forked_pool.py", "uvloop"));
}

Test(dump_tasks, a_task_that_runs_in_a_greenlet_has_its_coroutines)
{
    require_root();
    struct process *target =
        START_TARGET(python_require("greenlets-3.12"), "tasks/blocked_in_orm.py");
    wait_until_asleep(target->pid);
    json_t *dumps[] = {DUMP("--tasks", "-p", target->pid_text),
                       DUMP("--tasks", "--core", make_core(target))};
    for (size_t i = 0; i < COUNT_OF(dumps); i++) {
        json_t *thread = dump_thread_named(dumps[i], "MainThread");
        cr_assert_str_eq(dump_stack(thread), "migrate");
        cr_assert_eq(count_tasks(thread, "handle;run_sync;greenlet_spawn;migrate", "", ""), 1);
    }
}
