/* A walk that does not reach its end. The heap is large, so that it is met under way. */
#include "support/core.h"
#include "support/heap.h"
#include "support/tmux.h"

#define RECORDS 3000000

static struct process *start_large(void)
{
    return START_TARGET(python_default(), "heap/leaks.py", "nothing", textf("%d", RECORDS));
}

/* Returns once its progress line has counted something. */
static void start_walk(const struct process *target)
{
    tmux_start("bash --norc", 100, 24);
    PRESS(textf("pybpf heap -p %d --json -o cut.pb.gz >cut.json; echo status=$?", target->pid),
          "Enter");
    screen_wait_for(textf("^process %d: [1-9][0-9,]* objects, [0-9.]+[KM]iB$", target->pid));
}

static json_t *await_result(int status)
{
    assert_contains(screen_wait_for("status=[0-9]"), textf("status=%d", status));
    return keep(json_load_file(scratch_path("cut.json"), 0, NULL));
}

Test(heap_endings, ctrl_c_gives_what_was_counted)
{
    struct process *target = start_large();
    start_walk(target);
    PRESS("C-c");
    json_t *heap = await_result(0);
    assert_contains(text_at(heap, "partial"), "Ctrl-C ended the walk");
    assert_between(integer_at(heap, "count"), 1, 3 * RECORDS - 1);

    const char *cut = scratch_path("cut.pb.gz"), *whole = scratch_path("whole.pb.gz");
    assert_contains(RUN_PYBPF("report", cut)->out, "from a walk that was cut short");
    assert_status(RUN_PYBPF("heap", "-p", target->pid_text, "-o", whole), 0);
    assert_refused(RUN_PYBPF("diff", cut, whole), 1, "only partly counted");
}

Test(heap_endings, so_does_the_death_of_the_target)
{
    struct process *target = start_large();
    start_walk(target);
    process_stop(target, SIGKILL);
    json_t *heap = await_result(1);
    assert_contains(text_at(heap, "partial"), "the target ended under the walk");
    assert_contains(screen_text(), "while it was read");
}

Test(heap_endings, a_death_between_looks_leaves_the_growth_until_then)
{
    struct process *target = START_TARGET(python_default(), "heap/leaks.py", "list", "0", "busy");
    struct process *run = START_PYBPF("heap", "-p", target->pid_text, "-d", "40", "--json", "-v");
    process_wait_for(run, "took a look after");
    process_stop(target, SIGKILL);
    json_t *heap = heap_parse(process_wait(run), 1);
    assert_contains(text_at(heap, "partial"), "the target ended early");
    assert_first_holder(heap, "__main__.LIST");
}

Test(heap_endings, a_read_that_blocks_costs_only_its_process)
{
    require_root();
    struct process *stuck = START_TARGET(python_default(), "record/stuck.py", "interpreter_list");
    struct process *sound = START_TARGET(python_default(), "heap/leaks.py", "nothing", "1000");
    struct process *run = RUN_PYBPF("heap", "-p", stuck->pid_text, "-p", sound->pid_text, "--json");
    json_t *heap = heap_parse(run, 1);
    assert_contains(run->err, textf("the memory of process %d does not return", stuck->pid));
    cr_assert_eq(integer_at(heap, "pid"), sound->pid);
    cr_assert_str_eq(text_at(heap, "partial"), "not everything could be read");
}

Test(heap_endings, a_core_shows_the_same_holders)
{
    struct process *target = START_TARGET(python_default(), "heap/leaks.py", "nothing", "1000");
    json_t *heap = HEAP_JSON("--core", make_core(target)),
           *live = HEAP_JSON("-p", target->pid_text);
    cr_assert(json_equal(heap_row(heap, "__main__.STEADY"), heap_row(live, "__main__.STEADY")));
}
