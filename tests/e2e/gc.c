/* The [gc] frame. */
#include <sys/syscall.h>

#include "proc/thread.h"
#include "support/dump.h"

static const struct folded *record(const struct process *target, const char *sampler)
{
    struct process *pybpf = RUN_PYBPF("record", "-p", target->pid_text, "--idle", "-r", "500", "-d",
                                      "0.2", "--sampler", sampler, "-f", "raw", "-o", "-");
    assert_status(pybpf, 0);
    return folded_parse(pybpf->out);
}

static void enter_collection(struct process *target)
{
    struct blocked_thread blocked;
    process_send(target, "go");
    process_wait_for(target, "collecting");
    wait_until(thread_locate(target->pid, target->pid, &blocked) == THREAD_IS_BLOCKED &&
               blocked.call.number == SYS_pause);
}

/* A free-threaded build runs finalisers after it has let the other threads go on, and by then
 * nothing says which thread is collecting. */
TestEachPython(gc, is_on_the_collecting_thread_in_a_dump)
{
    struct process *target = START_TARGET(python, "gil_cases.py", "stuck_collector");
    wait_until_asleep(target->pid);
    assert_lacks(RUN_PYBPF("dump", "-p", target->pid_text)->out, "[gc]");

    enter_collection(target);
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert_str_eq(dump_stack(dump_thread_named(dump, "MainThread")),
                     python->free_threaded ? "<module>;stuck_collector;__del__"
                                           : "<module>;stuck_collector;__del__;[gc]");
    assert_lacks(dump_stack(dump_thread_named(dump, "sleeper")), "[gc]");
    if (!python->free_threaded)
        assert_contains(RUN_PYBPF("dump", "-l", "-p", target->pid_text)->out, "    [gc]\n");
}

/* Recordings are added up until they hold enough samples, however little CPU the target gets. */
TestKeyPythons(gc, is_on_the_collecting_thread_in_a_recording)
{
    require_bpf();
    struct process *target = START_TARGET(python, "gil_cases.py", "collector");
    long in_gc = 0;
    for (uint64_t began = clock_now(); in_gc < 25;) {
        wait_a_moment(began, "samples in [gc]");
        const struct folded *folded = record(target, "bpf");
        long own = folded_count_matching(folded, ";collect(;.*)?;\\[gc\\]$");
        cr_assert_eq(folded_count(folded, "[gc]"), own, "%s", folded->text);
        in_gc += own;
    }
}

Test(gc, is_seen_by_polling_too)
{
    struct process *target = START_TARGET(python_default(), "gil_cases.py", "stuck_collector");
    enter_collection(target);
    const struct folded *folded = record(target, "poll");
    long own = folded_count_matching(folded, ";stuck_collector;.*__del__;\\[gc\\]$");
    cr_assert_gt(own, 0, "%s", folded->text);
    cr_assert_eq(folded_count(folded, "[gc]"), own, "%s", folded->text);
}
