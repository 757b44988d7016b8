/* Every reported stack is one that the thread was in, and the shares of time are right. */
#include <sched.h>

#include "support/apart.h"
#include "support/families.h"
#include "support/foremost.h"
#include "support/recording.h"
#include "support/test.h"

TestEachPython(record_truth, no_stack_is_torn)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "20000"));
    assert_between(recording->summary.kept, 5000, 40000);
    assert_few_lost(recording, python);
}

TEST_ON(JIT_PYTHONS, record_truth, no_stack_is_torn_under_the_jit)
{
    assert_few_lost(record_families(python, &with_jit, ARGS("-r", "20000")), python);
}

/* tests/frameworks/record_truth.c has these two on every interpreter. */
TestFrameDesigns(record_truth, no_stack_is_torn_with_native_frames)
{
    check_families_with_native_frames(python);
}

TestFrameDesigns(record_truth, no_stack_is_torn_with_idle_threads)
{
    check_families_with_idle_threads(python);
}

TEST_ON(MID_CHANGE_PYTHONS, record_truth, idle_threads_lose_no_more_unless_preempted)
{
    require_bpf();
    assert_few_lost(record_families(python, foremost_target(), ARGS("-r", "5000", "--idle")),
                    python);
}

TestFrameDesigns(record_truth, no_stack_is_torn_when_blocking)
{
    struct process *target = START_TARGET(python, "record/families.py", "0.6", "stay");
    struct recording *recording = RECORD(target, "-r", "2000", "--bare-names", "--blocking");
    assert_all_possible(recording, target);
    assert_sampled(recording, ";every_chain;", 20);
}

TestFrameDesigns(record_truth, no_stack_is_torn_when_polling)
{
    struct process *target = start_apart(python, ARGS("record/families.py", "0.6", "stay"));
    /* In real time, one thread would starve the other while that is next for the lock on memory. */
    cr_assert_eq(sched_setscheduler(target->pid, SCHED_OTHER, &(struct sched_param){0}), 0);
    setpriority(PRIO_PROCESS, target->pid, PRIO_MIN);
    struct recording *recording =
        record_apart(target, ARGS("-r", "5000", "--bare-names", "--sampler", "poll"));
    process_wait(target);
    assert_all_possible(recording_finish_with(recording, "poll"), target);
    assert_sampled(recording, "work;every_chain;", 100);
}

static double share_of(const struct recording *recording, const char *function)
{
    return (double)folded_count(recording->folded, textf(";%s (", function)) /
           recording->folded->total;
}

Test(record_truth, known_shares_come_out_right)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "unequal");
    struct recording *recording = RECORD(target, "-r", "5000");
    assert_between(share_of(recording, "large"), 0.55, 0.65);
    assert_between(share_of(recording, "medium"), 0.25, 0.35);
    assert_between(share_of(recording, "small"), 0.07, 0.13);
}

/* A fixed period would put every sample in the same one of the two functions. */
Test(record_truth, shares_stay_right_when_the_work_has_the_sampling_period)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "lockstep");
    struct recording *recording = RECORD(target, "-r", "997");
    assert_between(share_of(recording, "first_quarter"), 0.15, 0.35);
    assert_between(share_of(recording, "remainder"), 0.65, 0.85);
}

Test(record_truth, totals_agree_with_the_kernels_cpu_time)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "half_asleep");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "5000");
    double before = pid_cpu_seconds(target->pid);
    process_send(target, "\n");
    process_wait_for(target, "done");
    double expected = (pid_cpu_seconds(target->pid) - before) * 5000;
    process_stop(recording->pybpf, SIGINT);
    recording_finish(recording);
    assert_between(recording->summary.kept, 0.95 * expected - recording_excused(recording),
                   1.05 * expected);
}

TestEachPython(record_truth, a_reused_address_never_takes_another_functions_name)
{
    struct process *target = START_TARGET(python, "record/lookalikes.py", "in_one_process");
    struct recording *recording = RECORD(target, "-r", "5000", "--bare-names");
    for (int kind = 0; kind < 7; kind++)
        assert_never_sampled(recording, textf("caller_%d;made_[^%d]", kind, kind));
    assert_never_sampled(recording, "caller_.;<module>|in_one_process;made_");
    assert_sampled(recording, "caller_.;made_.;burn", 10);
}

TestFrameDesigns(record_truth, a_reused_address_never_takes_another_files_name)
{
    struct process *target = START_TARGET(python, "record/lookalikes.py", "in_files");
    struct recording *recording = RECORD(target, "-r", "5000", "--full-filenames");
    for (int kind = 0; kind < 7; kind++) {
        const char *call = textf("caller_%d (<string>:1);<module> (/", kind);
        long own = folded_count(recording->folded, textf("%s%d/", call, kind));
        cr_assert_gt(own, 10);
        cr_assert_eq(own, folded_count(recording->folded, call));
    }
}

#define OWN_VERSION_NUMBERS(X, ...) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)

TEST_ON(OWN_VERSION_NUMBERS, record_truth, an_interpreter_never_takes_the_last_ones_names)
{
    struct recording *recording =
        RECORD(START_TARGET(python, "record/lookalikes.py", "in_interpreters"));
    /* Each burns 40 ms. Taken for the one before it, it would have no samples. */
    for (int kind = 0; kind < 7; kind++)
        assert_sampled(recording, textf(";made_%d;burn", kind), 10);
}
