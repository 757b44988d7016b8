/* A walk that does not reach its end. The heap is large, so that it is met under way. */
#include "support/core.h"
#include "support/heap.h"

#define RECORDS 3000000

static struct process *start_large(void)
{
    return START_TARGET(python_default(), "heap/leaks.py", "nothing", textf("%d", RECORDS));
}

/* Suspended, once it has read for a while. */
static struct process *start_walk(const struct process *target)
{
    struct process *run =
        START_PYBPF("heap", "-p", target->pid_text, "--json", "-o", scratch_path("cut.pb.gz"));
    wait_for_cpu(run->pid, 0.5);
    kill(run->pid, SIGSTOP);
    wait_until(pid_state(run->pid) == 'T');
    return run;
}

Test(heap_endings, ctrl_c_gives_what_was_counted)
{
    struct process *target = start_large(), *run = start_walk(target);
    kill(run->pid, SIGINT);
    json_t *heap = heap_parse(process_stop(run, SIGCONT), 0);
    assert_contains(text_at(heap, "partial"), "Ctrl-C ended the walk");
    assert_between(integer_at(heap, "count"), 1, 3 * RECORDS - 1);

    const char *cut = scratch_path("cut.pb.gz"), *whole = scratch_path("whole.pb.gz");
    assert_contains(RUN_PYBPF("report", cut)->out, "from a walk that was cut short");
    assert_status(RUN_PYBPF("heap", "-p", target->pid_text, "-o", whole), 0);
    assert_refused(RUN_PYBPF("diff", cut, whole), 1, "only partly counted");
}

Test(heap_endings, so_does_the_death_of_the_target)
{
    struct process *target = start_large(), *run = start_walk(target);
    process_stop(target, SIGKILL);
    json_t *heap = heap_parse(process_stop(run, SIGCONT), 1);
    assert_contains(text_at(heap, "partial"), "the target ended under the walk");
    assert_contains(run->err, "while it was read");
}

Test(heap_endings, a_core_shows_the_same_holders)
{
    struct process *target = START_TARGET(python_default(), "heap/leaks.py", "nothing", "1000");
    json_t *heap = HEAP_JSON("--core", make_core(target)),
           *live = HEAP_JSON("-p", target->pid_text);
    cr_assert(json_equal(heap_row(heap, "__main__.STEADY"), heap_row(live, "__main__.STEADY")));
}
