/* --blocking stops the target for each sample, and can never leave it stopped. */
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "proc/procfs.h"
#include "support/janitor.h"
#include "support/recording.h"
#include "support/test.h"

#define ENDINGS 200
#define SIGNALS_PER_ENDING 10

static struct recording *start_blocking(const struct process *target, const char *duration)
{
    return START_RECORDING("--blocking", "-p", target->pid_text, "-r", "2000", "-d", duration);
}

/* The target answers only when all its workers run. */
static long ask_signal_count(struct process *target)
{
    static int questions;
    process_send(target, "?");
    return strtol(process_wait_for(target, textf("answer %d: ", ++questions)), NULL, 10);
}

/* Real-time signals queue, so each must arrive. The pauses are the random moments, not waits. */
static void send_signals(pid_t pid, int count)
{
    for (int i = 0; i < count; i++) {
        usleep(random() % 2000);
        cr_assert(sigqueue(pid, SIGRTMIN, (union sigval){0}) == 0);
    }
}

/* The helper of a killed pybpf finishes the request in hand. It is then a child of the test. */
static void wait_for_helper(const struct process *target)
{
    AUTO_ARRAY pid_t *children = procfs_children(getpid());
    array_each(child, children)
        if (*child != target->pid && *child != janitor_group())
            wait_until(waitpid(*child, NULL, WNOHANG) == *child);
}

Test(record_blocking, ending_pybpf_at_any_moment_frees_the_target_with_all_its_signals)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGKILL};
    struct process *target = START_TARGET(python_default(), "record/signalled.py");
    cr_assert_eq(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
    srandom(1);
    long sent = 0;
    for (int round = 0; round < ENDINGS; round++) {
        struct process *pybpf = start_blocking(target, "unlimited")->pybpf;
        send_signals(target->pid, SIGNALS_PER_ENDING);
        int ending = endings[round % COUNT_OF(endings)];
        kill(pybpf->pid, ending);
        send_signals(target->pid, 1);
        sent += SIGNALS_PER_ENDING + 1;
        assert_status(process_wait(pybpf), ending == SIGKILL ? 128 + SIGKILL : 0);
        if (ending == SIGKILL)
            wait_for_helper(target);
        cr_assert_eq(pid_status_number(target->pid, "TracerPid"), 0);
        cr_assert_leq(ask_signal_count(target), sent);
    }
    for (uint64_t began = clock_now(); clock_now() - began < WAIT_LIMIT / 10;) {
        if (ask_signal_count(target) >= sent)
            break;
    }
    long received = ask_signal_count(target);
    cr_assert_eq(received, sent, "%ld of %ld signals arrived", received, sent);
}

TEST_ON(GIL_PYTHONS, record_blocking, a_gil_only_recording_leaves_the_target_running)
{
    struct process *target = START_TARGET(python, "record/busy.py", "600");
    process_send(target, "\n");
    struct recording *recording =
        START_RECORDING("--blocking", "-p", target->pid_text, "-r", "500", "-g");
    wait_for_cpu(target->pid, 0.3);
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish_with(recording, "ptrace"), "^<module>;work;burn$", 5);
    wait_for_cpu(target->pid, 0.05);
}

Test(record_blocking, a_stopped_process_stays_stopped_until_it_is_continued)
{
    struct process *target = start_spinning();
    kill(target->pid, SIGSTOP);
    wait_until(pid_state(target->pid) == 'T');
    double before = pid_cpu_seconds(target->pid);
    struct recording *recording =
        START_RECORDING("--blocking", "--idle", "-p", target->pid_text, "-d", "0.3");
    assert_sampled(recording_finish_with(recording, "ptrace"), "^<module>", 1);
    process_stop(start_blocking(target, "unlimited")->pybpf, SIGKILL);
    wait_until(pid_state(target->pid) == 'T');
    assert_between(pid_cpu_seconds(target->pid) - before, 0, 0.05);
    kill(target->pid, SIGCONT);
    wait_for_cpu(target->pid, 0.05);
}

Test(record_blocking, job_control_works_during_a_recording)
{
    struct process *target = start_spinning();
    struct recording *recording = start_blocking(target, "unlimited");
    wait_for_cpu(target->pid, 0.05);
    kill(target->pid, SIGSTOP);
    process_stop(recording->pybpf, SIGINT);
    recording_finish_with(recording, "ptrace");
    wait_until(pid_state(target->pid) == 'T');
}

/* The target stays in state D until the test releases it, so pybpf cannot have waited for it. */
Test(record_blocking, uninterruptible_sleep_does_not_hold_pybpf_up)
{
    struct process *target =
        START_TARGET(python_default(), "record/oddities.py", "uninterruptible");
    wait_until(pid_state(target->pid) == 'D');
    struct recording *recording =
        START_RECORDING("--blocking", "--idle", "-p", target->pid_text, "-d", "0.3");
    assert_sampled(recording_finish_with(recording, "ptrace"), "^<module>;uninterruptible$", 1);
    assert_status(process_wait(target), 0);
}

Test(record_blocking, a_traced_process_is_refused_with_the_tracers_id)
{
    require_root();
    struct process *target = start_spinning();
    cr_assert(ptrace(PTRACE_SEIZE, target->pid, NULL, NULL) == 0);
    struct process *pybpf = RUN_PYBPF("record", "--blocking", "-p", target->pid_text, "-d", "0.3",
                                      "-o", scratch_path("profile.svg"));
    assert_refused(pybpf, 1, textf("%d", getpid()));
    assert_contains(pybpf->err, "--blocking");
}

Test(record_blocking, follows_children_and_passes_on_a_commands_status)
{
    const struct python *python = python_default();
    struct process *tree = START_TARGET(python, "record/tree.py", "generations");
    assert_sampled(RECORD(tree, "--blocking", "-s"), ";generations;parent;burn$", 1);
    struct recording *recording =
        START_RECORDING("--blocking", python->path, target_path("record/busy.py"), "0.1", "7");
    assert_status(process_wait(recording->pybpf), 7);
}
