/* A recording disturbs no thread of the target's, and does not eat the host's memory. */
#include "support/dump.h"
#include "support/recording.h"

TestSuite(record_harm, .init = require_bpf);

Test(record_harm, the_target_sees_no_signal_and_no_interrupted_call)
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "raw_epoll_wait");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000", "-g");
    wait_for_cpu(target->pid, 0.2);
    cr_assert_eq(pid_status_number(target->pid, "TracerPid"), 0);
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish(recording), ";work;burn$", 20);
    cr_assert(process_is_alive(target));
    assert_contains(process_wait(target)->out, "epoll_wait gave 1, signals []");
}

static long count_sleeps_beside_main(pid_t pid)
{
    AUTO_ARRAY long *counts =
        numbers_in(textf("/proc/%d/task/*/status", pid), "voluntary_ctxt_switches:");
    long total = 0;
    array_each(count, counts)
        total += *count;
    return total - pid_status_number(pid, "voluntary_ctxt_switches");
}

static void assert_sleepers_stay_asleep(const char *const flags[])
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "many_threads");
    wait_until_asleep(target->pid);
    long before = count_sleeps_beside_main(target->pid);
    struct recording *recording =
        recording_start(words_join(ARGS("-p", target->pid_text, "-r", "1000"), flags), NULL);
    process_send(target, "\n");
    process_wait_for(target, "done");
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish_with(recording, sampler_for(flags)), "many_threads", 20);
    cr_assert_eq(count_sleeps_beside_main(target->pid), before);
}

Test(record_harm, hundreds_of_sleeping_threads_are_never_woken)
{
    assert_sleepers_stay_asleep(ARGS("--sampler", "bpf"));
    assert_sleepers_stay_asleep(ARGS("--sampler", "bpf", "--idle"));
    assert_sleepers_stay_asleep(ARGS("--blocking", "--idle"));
}

static void assert_memory_is_flat(const char *format)
{
    if (pybpf_is_sanitized())
        cr_skip_test("AddressSanitizer holds on to freed memory");
    struct process *target = START_TARGET(python_default(), "record/families.py", "600");
    struct process *pybpf = START_PYBPF("record", "-p", target->pid_text, "-r", "40000",
                                        "--nolineno", "-f", format, "-o", "/dev/null");
    process_wait_for(pybpf, SAMPLING_BEGAN);
    process_send(target, "\n");
    wait_for_cpu(target->pid, 0.7);
    /* A wait for a CPU can enlarge the batch of held ticks once. A leak shows in every stretch. */
    long growth_in_kib = LONG_MAX;
    for (int i = 0; i < 3; i++) {
        long early = pid_status_number(pybpf->pid, "RssAnon");
        wait_for_cpu(target->pid, 0.5);
        long growth = pid_status_number(pybpf->pid, "RssAnon") - early;
        growth_in_kib = MIN(growth_in_kib, growth);
    }
    process_stop(target, SIGKILL);
    cr_assert_gt(summary_parse(process_wait(pybpf)->err).kept, 30000);
    /* 20,000 samples at only eight bytes each would be more. */
    cr_assert_lt(growth_in_kib, 100, "%s grew by %ld KiB", format, growth_in_kib);
}

Test(record_harm, memory_does_not_grow_with_duration)
{
    assert_memory_is_flat("flamegraph");
}

Test(record_harm, timelines_do_not_grow_in_memory)
{
    assert_memory_is_flat("speedscope");
    assert_memory_is_flat("chrometrace");
}
