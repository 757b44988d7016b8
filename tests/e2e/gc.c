/* The [gc] frame. */
#include <sys/syscall.h>

#include "proc/thread.h"
#include "support/dump.h"

#define RECORD(target, ...)                                                                        \
    RUN_PYBPF("record", "-p", (target)->pid_text, "-f", "raw", "-o", "-", "-t", __VA_ARGS__)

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
static void assert_only_the_collector_shows_gc(const struct python *python, const char *sampler)
{
    struct process *target = START_TARGET(python, "gil_cases.py", "collector");
    long in_gc = 0;
    for (uint64_t began = clock_now(); in_gc < 25;) {
        wait_a_moment(began, "samples in [gc]");
        struct process *pybpf =
            RECORD(target, "--idle", "-r", "500", "-d", "0.2", "--sampler", sampler);
        assert_status(pybpf, 0);
        const struct folded *folded = folded_parse(pybpf->out);
        long own = folded_count_matching(folded, "collector;.*;(collect|collect;.*);\\[gc\\]$");
        cr_assert_eq(folded_count(folded, "[gc]"), own, "%s", pybpf->out);
        in_gc += own;
    }
}

TestEachPython(gc, is_on_the_collecting_thread_in_a_recording)
{
    require_bpf();
    assert_only_the_collector_shows_gc(python, "bpf");
}

Test(gc, is_seen_by_polling_too)
{
    assert_only_the_collector_shows_gc(python_default(), "poll");
}
