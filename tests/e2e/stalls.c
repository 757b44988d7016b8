/* Stalls of event loops. tests/frameworks/stalls.c has each cause, loop and interpreter. */
#include "support/stalls.h"

#include "support/test.h"

Test(stalls, each_long_step_is_one_and_a_healthy_loop_none)
{
    require_bpf();
    struct stall_run run =
        WATCH_STALLS(python_default(), "bpf", "asyncio", "four", "idle", "churn");
    json_t *last = assert_stalls(&run, "block", "block (", "blocking");
    cr_assert_str_eq(text_at(last, "task"), "doing-four");
    cr_assert_str_eq(text_at(last, "thread_name"), "MainThread");
    cr_assert_eq(json_integer_value(json_object_get(last, "tid")), run.target->pid);
    assert_no_more_stalls(&run);
}

Test(stalls, one_that_began_earlier_is_told_while_it_lasts_and_at_its_death)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "stalls.py", "asyncio", "hang");
    process_send(target, "\n");
    process_wait_for(target, "hanging");
    wait_until(pid_state(target->pid) == 'S');
    struct process *watch = START_WATCH("--json", "-p", target->pid_text);
    json_t *first = await_line(watch, "doing-hang");
    cr_assert(json_is_true(json_object_get(first, "ongoing")) && stall_has_frame(first, "hang ("));
    cr_assert_str_eq(text_at(first, "cause"), "blocking");

    process_stop(target, SIGKILL);
    assert_status(process_wait(watch), 0);
    cr_assert_eq(count_occurrences(watch->out, "\"stall\""), 2, "%s", watch->out);
    json_t *lines = parse_lines(watch->out);
    for (size_t i = 0; i < json_array_size(lines); i++) {
        json_t *line = json_array_get(lines, i);
        cr_assert(!json_object_get(line, "cause") ||
                  json_equal(json_object_get(line, "time"), json_object_get(first, "time")));
    }
}
