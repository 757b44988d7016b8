/* The time in [throttled], against the cgroup's own count. On one CPU they are the same thing. */
#include "support/quota.h"
#include "support/recording.h"
#include "support/test.h"

TestSuite(throttled_time, .fini = quota_remove);

static void compare_with_cpu_stat(const char *how, double least)
{
    struct process *target = START_TARGET(python_default(), "record/quota.py", how, "4");
    quota_impose(target, 5);
    struct recording *recording = RECORD(target, "--states");
    double due = quota_throttled_seconds();
    double shown = (double)folded_count(recording->folded, ";[runnable];[throttled]") / 1000;
    cr_log_info("%s: %.3f s of %.3f s", how, shown, due);
    cr_assert(shown >= least * due - 0.2 && shown <= due + 0.1 && shown > 0,
              "%.3f s of %.3f s:\n%s", shown, due, recording->folded->text);
}

Test(throttled_time, of_a_spinner)
{
    compare_with_cpu_stat("alone", 0.95);
}

/* Where tasks are throttled one by one, each has to get a CPU first. */
Test(throttled_time, of_one_that_was_queued)
{
    compare_with_cpu_stat("queued", 0.8);
}

Test(throttled_time, of_one_that_wakes_into_it)
{
    compare_with_cpu_stat("woken", 0.8);
}

Test(throttled_time, is_blamed_on_the_limit_that_held_at_the_time)
{
    struct process *target = START_TARGET(python_default(), "record/quota.py", "alone", "600");
    quota_impose(target, 200);
    struct process *pybpf =
        START(pybpf_path(), "record", "-o", scratch_path("out.txt"), "-p", target->pid_text);
    process_wait_for(pybpf, SAMPLING_BEGAN);
    process_send(target, "\n");
    wait_until(quota_periods() > 15);
    quota_impose(target, 5);
    wait_until(quota_throttled_seconds() > 4);
    assert_status(process_stop(pybpf, SIGINT), 0);
    assert_contains(pybpf->err, "by its quota of 0.05 CPUs");
}
