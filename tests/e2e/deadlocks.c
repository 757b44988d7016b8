/* Deadlocks in `dump` and `watch`. tests/frameworks/deadlocks.c has every kind of lock and cycle.
 */
#include "support/deadlocks.h"

#include "support/watching.h"

Test(deadlocks, a_cycle_comes_first_and_is_told_from_its_queue)
{
    struct process *target = scene_start(python_default(), "mutexes");
    json_t *dump = DUMP("-p", target->pid_text);
    pid_t left = tid_named(dump, "left"), right = tid_named(dump, "right");
    cr_assert_eq(json_integer_value(wait_member(dump, "left", "holder")), right);
    cr_assert_eq(json_integer_value(wait_member(dump, "right", "holder")), left);
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "left right");
    cr_assert_str_eq(threads_with(dump, "behind_deadlock"), "queued");

    const char *text = RUN_PYBPF("dump", "--group", "-p", target->pid_text)->out;
    cr_assert(text_starts_with(text, "Deadlock: 2 threads wait for each other\n"), "%s", text);
    assert_contains(text, textf("    thread %d \"left\" waits for the mutex that thread %d "
                                "\"right\" holds\n        taker.<locals>.<lambda> (deadlocks.py:",
                                left, right));
    assert_contains(text, textf("    Stuck behind it: thread %d \"queued\"\n\nProcess ",
                                tid_named(dump, "queued")));
    const char *terse = RUN_SCRIPT("py-spy dump -p %d", target->pid)->out;
    cr_assert(text_starts_with(terse, "Process "), "%s", terse);
    assert_lacks(terse, "eadlock]");
}

Test(deadlocks, a_wait_with_a_timeout_is_none)
{
    json_t *dump = DUMP("-p", scene_start(python_default(), "timed")->pid_text);
    cr_assert_eq(json_integer_value(wait_member(dump, "left", "holder")), tid_named(dump, "right"));
    cr_assert_eq(json_integer_value(wait_member(dump, "right", "holder")), tid_named(dump, "left"));
    cr_assert_str_eq(threads_with(dump, "deadlocked"), "");
}

/* The look that finds the second sees the first again. */
Test(deadlocks, watch_reports_an_old_one_and_a_new_one_once_each)
{
    require_bpf();
    struct process *target = START(python_default()->path, target_path("deadlocks.py"), "twice");
    process_wait_for(target, "first");
    wait_until_asleep(target->pid);
    struct process *watch = START_WATCH("--json", "-p", target->pid_text);
    json_t *first = await_line(watch, "\"left\"");
    process_send(target, "\n");
    await_line(watch, "\"down\"");
    cr_assert_eq(json_array_size(parse_lines(process_stop(watch, SIGINT)->out)), 2, "%s",
                 watch->out);

    cr_assert_str_eq(text_at(first, "kind"), "deadlock");
    cr_assert_eq(json_integer_value(json_object_get(first, "pid")), target->pid);
    assert_contains(text_at(json_object_get(first, "labels"), "comm"), "python");
    json_t *threads = json_object_get(first, "threads");
    cr_assert_eq(json_array_size(threads), 2);
    for (size_t i = 0; i < 2; i++) {
        json_t *thread = json_array_get(threads, i);
        cr_assert(json_equal(json_object_get(thread, "holder"),
                             json_object_get(json_array_get(threads, 1 - i), "tid")));
        cr_assert_str_eq(text_at(thread, "lock"), "mutex");
        const char *stack = keep(json_dumps(json_object_get(thread, "stack"), 0));
        assert_contains(stack, "in_order (");
    }
}
