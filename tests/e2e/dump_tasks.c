/* `dump --tasks`: what it makes of the tasks that a sweep finds. */
#include "support/core.h"
#include "support/dump.h"

#define ODD_NAME "odd\n\x1b[2J\"<é>"

static struct process *start_pile(const char *option)
{
    require_root();
    return START_TARGET(python_default(), "tasks/pile_up.py", option);
}

static const char *text_of(const struct process *pybpf)
{
    assert_status(pybpf, 0);
    return pybpf->out;
}

static json_t *task_named(json_t *thread, const char *name)
{
    size_t i;
    json_t *task;
    json_array_foreach(json_object_get(thread, "tasks"), i, task)
    {
        if (text_equal(text_at(task, "name"), name))
            return task;
    }
    cr_assert_fail("no task %s", name);
    return NULL;
}

static json_int_t number_at(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void check_folds(const char *text, const struct process *target)
{
    assert_contains(text, textf("\n175 × audit, awaiting Lock (the same one, at 0x%lx): \"Task-",
                                (long)number_after(target->out, "lock ")));
    assert_contains(text, "\" and 170 more\n    Lock.acquire (");
    cr_assert_eq(count_occurrences(text, "    audit ("), 1);
    assert_contains(text, "\n20 × alone, awaiting Lock (20 different ones)");
    assert_contains(text,
                    "\n2 × nap, awaiting timer (3600 to 7200 s): \"odd\\n\\x1b[2J\"<é>\", \"Task-");
    assert_contains(text, "\n1 asyncio task on no known thread:\n1 × stranded, awaiting Event");
    const char *running = strstr(text, "\"second\":\n1 × blocker, running");
    cr_assert(running, "%s", text);
    assert_contains(running, "\n    hold_up (");
    assert_lacks(running, "Handle._run");
    cr_assert_lt(count_occurrences(text, "\n"), 150);
}

static void check_tree_and_circles(const char *text)
{
    const char *circle =
        strstr(text, "\nCircle: 2 tasks await each other (and 2 more circles like it)\n");
    cr_assert(circle && circle < strstr(text, "\nThread "), "%s", text);
    cr_assert_eq(count_occurrences(text, "Circle"), 1);
    assert_contains(text, "\nWho awaits whom:\n");
    const char *tree = strstr(text, "\nWho awaits whom:\n");
    assert_contains(tree, "\"fan\"\n    500 × shard, awaiting Event");
    assert_contains(tree, " 2988 × link, awaiting task");
    assert_contains(tree, " 1 × bottom, awaiting Queue");
    assert_contains(tree, "\"onlooker\"\n    1 × ping, awaiting task");
    assert_lacks(tree, "audit");
}

static void check_json(json_t *dump, const struct process *target)
{
    json_t *thread = dump_thread_named(dump, "MainThread");
    cr_assert_eq(json_array_size(json_object_get(thread, "tasks")),
                 1 + 175 + 20 + 2 + 501 + 3002 + 7 + 1);
    cr_assert_eq(number_at(thread, "unproved_tasks") + number_at(thread, "unreadable_tasks"), 0);
    json_t *odd = task_named(thread, ODD_NAME), *awaits = json_object_get(odd, "awaits");
    cr_assert_str_eq(text_at(odd, "kind"), "asyncio");
    cr_assert_str_eq(dump_stack(odd), "nap;sleep");
    cr_assert_str_eq(text_at(awaits, "kind"), "timer");
    cr_assert_eq(number_at(awaits, "delay"), 3600);
    cr_assert(json_is_false(json_object_get(odd, "running")));
    cr_assert(json_is_false(json_object_get(task_named(thread, "stranded"), "has_thread")));

    json_t *fan = task_named(thread, "fan");
    cr_assert_eq(number_at(fan, "id"), (json_int_t)number_after(target->out, "fan "));
    cr_assert_eq(json_array_size(json_object_get(json_object_get(fan, "awaits"), "tasks")), 500);
    json_t *ping = task_named(thread, "ping-0"), *pong = task_named(thread, "pong-0");
    cr_assert_eq(json_integer_value(json_array_get(json_object_get(ping, "awaited_by"), 0)),
                 number_at(pong, "id"));
    cr_assert(number_at(ping, "circle") && number_at(ping, "circle") == number_at(pong, "circle"));
    cr_assert_eq(number_at(task_named(thread, "onlooker"), "circle"), 0);

    json_t *running =
        json_array_get(json_object_get(dump_thread_named(dump, "second"), "tasks"), 0);
    cr_assert(json_is_true(json_object_get(running, "running")));
    cr_assert(json_is_null(json_object_get(running, "awaits")));
    cr_assert_str_eq(dump_stack(running), "blocker;hold_up");
}

static void check_variables(const char *text)
{
    assert_contains(text, "    audit (");
    const char *audit = strstr(text, "    audit (");
    assert_contains(audit, " [differs in others]\n            kind: \"write\"\n");
    assert_contains(audit, "entered: <Event at ");
    assert_lacks(text, "<unverified>");
}

static void check_all(const struct process *target, const char *option, const char *source)
{
    const char *text = text_of(RUN_PYBPF("dump", "--tasks", option, source));
    check_folds(text, target);
    check_tree_and_circles(text);
    check_json(DUMP("--tasks", option, source), target);
    check_variables(text_of(RUN_PYBPF("dump", "--tasks", "-l", option, source)));
    struct process *plain = RUN_PYBPF("dump", option, source);
    assert_lacks(text_of(plain), "audit");
    cr_assert_str_eq(
        plain->err,
        textf("pybpf: process %d has asyncio tasks; add --tasks to see them\n", target->pid));
}

Test(dump_tasks, live_and_from_a_core)
{
    struct process *target = start_pile(NULL);
    wait_until_asleep(target->pid);
    check_all(target, "-p", target->pid_text);
    check_json(DUMP("--tasks", "--native", "-p", target->pid_text), target);
    struct process *link =
        RUN_SCRIPT("py-spy dump -p %d && pyflame -d -p %d", target->pid, target->pid);
    assert_contains(text_of(link), "hold_up");
    cr_assert_str_empty(link->err);
    check_all(target, "--core", make_core(target));
}

Test(dump_tasks, circles_are_found_on_a_saturated_loop)
{
    struct process *target = start_pile("busy");
    const char *text = text_of(RUN_PYBPF("dump", "--tasks", "-p", target->pid_text));
    check_tree_and_circles(text);
    assert_contains(text, " × spin, awaiting its turn");
}

Test(dump_tasks, workers_fold_together)
{
    struct process *target = start_pile("forks");
    const char *text =
        text_of(RUN_PYBPF("dump", "--tasks", "-s", "--group", "-p", target->pid_text));
    assert_contains(text, "\n350 × audit, awaiting Lock (2 different ones) in 2 processes");
    assert_contains(text, "(and 5 more circles like it)");
    text = text_of(RUN_PYBPF("dump", "--tasks", "-s", "-p", target->pid_text));
    cr_assert_eq(count_occurrences(text, "\n175 × audit"), 2);
    cr_assert_str_eq(RUN_PYBPF("dump", "-s", "-p", target->pid_text)->err,
                     "pybpf: 2 processes have asyncio tasks; add --tasks to see them\n");
}

Test(dump_tasks, none_is_said)
{
    require_root();
    struct process *target =
        START(python_default()->path, "-c", "import asyncio; print('ready', flush=True); input()");
    process_wait_for(target, "ready");
    wait_until_asleep(target->pid);
    cr_assert_str_empty(RUN_PYBPF("dump", "-p", target->pid_text)->err);
    struct process *pybpf = RUN_PYBPF("dump", "--tasks", "--json", "-p", target->pid_text);
    assert_contains(pybpf->err, "there are no asyncio tasks or greenlets");
    json_t *tasks = json_object_get(json_array_get(dump_parse(pybpf), 0), "tasks");
    cr_assert(json_is_array(tasks) && !json_array_size(tasks));
}
