/* A slow pybpf loses samples, never the target's time. */
#include "proc/procfs.h"
#include "support/recording.h"
#include "support/test.h"

#define RATE 5000
#define WORK_SECONDS 2

/* A thread that touches a page while the kernel moves it sleeps in the fault. */
static long sleeps_beyond_faults(pid_t pid)
{
    long sleeps = pid_status_number(pid, "voluntary_ctxt_switches");
    struct task_stat stat;
    cr_assert(procfs_stat(pid, &stat));
    return sleeps - (long)stat.faults;
}

/* The target must do all its work while pybpf is suspended. Its stack is deep, to fill the ring. */
static void assert_suspension_is_counted(const char *const flags[], double seconds)
{
    struct process *target = START_TARGET(python_default(), "record/deep.py", "200", "600");
    const char *const *common = ARGS("-p", target->pid_text, "-r", textf("%d", RATE));
    struct recording *recording = recording_start(words_join(common, flags), NULL);
    pid_t pybpf = recording->pybpf->pid;
    double before = pid_cpu_seconds(target->pid);
    process_send(target, "\n");
    wait_for_cpu(target->pid, 0.05);

    kill(pybpf, SIGSTOP);
    wait_until(pid_state(pybpf) == 'T');
    long sleeps = sleeps_beyond_faults(target->pid);
    wait_for_cpu(target->pid, seconds);
    /* Under --blocking, one request may have been in hand. */
    long slept = sleeps_beyond_faults(target->pid) - sleeps;
    cr_assert_leq(slept, 2, "it slept %ld times", slept);
    kill(pybpf, SIGCONT);

    wait_for_cpu(target->pid, 0.1);
    kill(target->pid, SIGSTOP);
    wait_until(pid_state(target->pid) == 'T');
    double ticks = (pid_cpu_seconds(target->pid) - before) * RATE;
    process_stop(recording->pybpf, SIGINT);
    struct summary summary = recording_finish_with(recording, sampler_for(flags))->summary;
    assert_contains(recording->pybpf->err, " overrun");
    assert_between(summary.lost / ticks, 0.5, 1.1);
    assert_between((summary.kept + summary.lost) / ticks, 0.9, 1.1);
}

Test(promise_never_waits, for_a_suspended_pybpf_which_counts_its_losses)
{
    assert_suspension_is_counted(ARGS("--sampler", "bpf"), WORK_SECONDS);
}

Test(promise_never_waits, when_polling)
{
    assert_suspension_is_counted(ARGS("--sampler", "poll"), WORK_SECONDS / 2.0);
}

Test(promise_never_waits, when_blocking)
{
    assert_suspension_is_counted(ARGS("--blocking"), WORK_SECONDS / 2.0);
}

/* The pauses are the random moments, not waits. */
Test(promise_never_waits, for_a_blocking_pybpf_that_is_suspended_mid_sample)
{
    struct process *target = start_spinning();
    struct recording *recording =
        START_RECORDING("--blocking", "-p", target->pid_text, "-r", "50000");
    srandom(1);
    for (int round = 0; round < 50; round++) {
        usleep(random() % 2000);
        kill(recording->pybpf->pid, SIGSTOP);
        wait_until(pid_state(recording->pybpf->pid) == 'T');
        wait_for_cpu(target->pid, 0.002);
        kill(recording->pybpf->pid, SIGCONT);
    }
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish_with(recording, "ptrace"), "^<module>;work;burn$", 1);
}
