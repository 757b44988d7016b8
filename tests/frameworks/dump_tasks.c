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
