/* Wall-clock profiles: --idle, --states and --thread. */
#include "support/dump.h"
#include "support/recording.h"
#include "support/test.h"

#define SLEEPERS 100
#define RATE 200
#define SECONDS 2

/* Its threads have fallen asleep when this returns. */
static struct process *start_waiters(const struct python *python, const char *scenario)
{
    return START_TARGET(python, "record/waiters.py", scenario);
}

static struct recording *record_for(const char *seconds, const struct process *target,
                                    const char *const flags[])
{
    const char *const *common =
        ARGS("-p", target->pid_text, "-r", textf("%d", RATE), "-d", seconds);
    struct recording *recording = recording_start(words_join(common, flags), NULL);
    return recording_finish_with(recording, sampler_for(flags));
}

static void assert_covers_duration(const struct recording *recording, const char *function,
                                   long due)
{
    long count = folded_count(recording->folded, textf(";%s (", function));
    cr_assert(count >= 0.98 * due - recording_excused(recording) && count <= 1.02 * due,
              "%s has %ld samples of %ld in:\n%.3000s\n%s", function, count, due,
              recording->folded->text, recording->pybpf->err);
}

TestKeyPythons(record_waiting, every_thread_accounts_for_the_whole_duration)
{
    static const char *const functions[] = {"sleeps", "locks", "reads", "spins", "alternates"};
    struct process *target = start_waiters(python, "mixed");
    uint64_t began = clock_now();
    struct recording *recording = record_for(textf("%d", SECONDS), target, ARGS("--idle"));
    /* A pybpf that has to wait for a CPU ends the recording late. */
    uint64_t longest = (clock_now() - began) / (SECOND / RATE);
    long due = folded_count(recording->folded, ";mixed (");
    assert_between(due, 0.98 * RATE * SECONDS, (long)longest);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        assert_covers_duration(recording, functions[i], due);
    assert_never_sampled(recording, "\\[(sleep|lock|gil wait)\\]");
}

Test(record_waiting, without_idle_sleepers_are_left_out)
{
    struct recording *recording =
        record_for("1", start_waiters(python_default(), "mixed"), ARGS("-t"));
    assert_sampled(recording, ";spins", 1);
    assert_never_sampled(recording, ";(sleeps|locks|reads)");
}

static bool hooks_the_scheduler(const struct process *target, const char *flag)
{
    struct recording *recording = START_RECORDING("-p", target->pid_text, flag);
    const char *held = RUN("sh", "-c", textf("cat /proc/%d/fdinfo/*", recording->pybpf->pid))->out;
    process_stop(recording->pybpf, SIGINT);
    recording_finish(recording);
    cr_assert_not_null(strstr(held, "sched_process_exit"));
    return strstr(held, "sched_switch");
}

Test(record_waiting, only_a_wall_clock_profile_hooks_the_scheduler)
{
    struct process *target = start_waiters(python_default(), "asleep");
    cr_assert_not(hooks_the_scheduler(target, "--threads"));
    cr_assert(hooks_the_scheduler(target, "--idle"));
}

Test(record_waiting, a_sleeper_is_read_once)
{
    require_bpf();
    struct process *target = start_waiters(python_default(), "asleep");
    struct process *traced =
        RUN(require_tool("strace"), "-f", "-e", "trace=process_vm_readv", "-o",
            scratch_path("reads"), pybpf_path(), "record", "--idle", "-r", "1000", "-d", "1", "-p",
            target->pid_text, "-o", scratch_path("profile.svg"));
    struct summary summary = summary_parse(traced->err);
    cr_assert_str_eq(summary.sampler, "bpf");
    cr_assert_gt(summary.kept, 3000);
    assert_between(count_occurrences(file_read(scratch_path("reads"), NULL), "process_vm_readv"), 1,
                   summary.kept / 5.0);
}

/* How often `command` reads the target's memory until it has sampled for that long. */
static size_t count_reads(const char *const command[], const struct process *target,
                          const char *seconds)
{
    const char *trace = scratch_path(textf("reads-%s", seconds));
    const char *const *strace = ARGS(require_tool("strace"), "-D", "-f", "-o", trace, "-e",
                                     "trace=process_vm_readv", pybpf_path());
    const char *const *flags = ARGS("--idle", "-p", target->pid_text, "-d", seconds);
    struct process *pybpf =
        process_start(words_join(words_join(strace, command), flags), &(struct process_options){0});
    process_wait_for(pybpf, "samples kept");
    process_stop(pybpf, SIGTERM);
    cr_assert_geq(summary_parse(pybpf->err).kept, SLEEPERS);
    wait_until(strstr(file_read(trace, NULL), "+++ "));
    return count_occurrences(file_read(trace, NULL), "process_vm_readv(");
}

/* The short run closes no window before its end, and the long one several. */
static void assert_windows_cost_no_reads(const char *const command[])
{
    struct process *target =
        START_TARGET(python_default(), "record/excesses.py", "many_threads", textf("%d", SLEEPERS));
    wait_until_asleep(target->pid);
    size_t once = count_reads(command, target, "0.9");
    cr_assert_geq(once, SLEEPERS);
    assert_between(count_reads(command, target, "3.5"), SLEEPERS, once + SLEEPERS - 1);
}

Test(record_waiting, serve_does_not_read_a_sleeper_again_each_second)
{
    require_bpf();
    assert_windows_cost_no_reads(ARGS("serve", "--sampler", "bpf"));
}

Test(record_waiting, polling_into_a_store_does_not_read_a_sleeper_again_for_each_window)
{
    assert_windows_cost_no_reads(
        ARGS("record", "--sampler", "poll", "--store", scratch_path("store"), "--every", "1"));
}

/* Looks for a name grow rare, and the sleep begins between two of them. */
static void name_just_before_a_sleep(const char *sampler)
{
    struct recording *recording = recording_finish_with(
        START_RECORDING("--sampler", sampler, "--states", "--thread", "MainThread", "--",
                        python_default()->path, "-S", "-c",
                        "import functools, traceback, _weakrefset\n" CODE_THAT_WORKS(
                            0.3) "import threading; time.sleep(2)"),
        sampler);
    assert_sampled(recording, "^<module>;\\[sleep\\]$", 80);
}

Test(record_waiting, a_sleeper_that_was_just_named_is_kept)
{
    name_just_before_a_sleep("bpf");
}

Test(record_waiting, a_sleeper_that_was_just_named_is_kept_by_polling)
{
    name_just_before_a_sleep("poll");
}

/* Polling asks for the name only once, where BPF does so at each switch. */
Test(record_waiting, a_sleeper_is_not_left_nameless_by_an_earlier_reading_of_names)
{
    struct recording *recording = recording_finish_with(
        START_RECORDING("--sampler", "poll", "--states", "--thread", "named", "--",
                        python_default()->path, target_path("record/waiters.py"), "named_late"),
        "poll");
    assert_sampled(recording, "^sleep_by_name;\\[sleep\\]$", 8 * 80);
}

TestKeyPythons(record_waiting, states_name_the_wait)
{
    struct recording *recording =
        record_for("0.3", start_waiters(python, "asleep"), ARGS("--states"));
    assert_sampled(recording, ";sleeps;\\[sleep\\]$", 30);
    assert_sampled(recording, ";locks;\\[lock\\]$", 30);
    assert_sampled(recording, ";reads;\\[io: read\\]$", 30);
    assert_sampled(recording, ";awaits_child;\\[blocked: wait4\\]$", 30);
    cr_assert_eq(folded_count_matching(recording->folded, "\\]$"), recording->folded->total);
}

TestKeyPythons(record_waiting, states_tell_the_gil_from_a_lack_of_cores)
{
    struct recording *recording =
        record_for("1", start_waiters(python, "contending"), ARGS("--states"));
    assert_sampled(recording, ";spins$", 1);
    assert_never_sampled(recording, ";spins;\\[(lock|sleep|io)");
    if (python->free_threaded) {
        assert_sampled(recording, ";spins;\\[runnable\\]$", RATE / 2.0);
        assert_never_sampled(recording, "gil wait");
    } else {
        assert_sampled(recording, ";spins;\\[gil wait\\]$", RATE / 10.0);
    }
}

Test(record_waiting, a_sleeper_that_moves_is_seen_at_each_place_in_turn)
{
    struct recording *recording = RECORD(start_waiters(python_default(), "moving"), "--idle");
    assert_sampled(recording, ";first_nap$", 150);
    assert_sampled(recording, ";second_nap$", 350);
    assert_sampled(recording, "run;late_nap$", 150);
}

Test(record_waiting, thread_selects_by_name_tid_or_ident)
{
    struct process *target = start_waiters(python_default(), "asleep");
    const char *ident = textf("%lu", strtoul(process_wait_for(target, "locks is "), NULL, 10));
    struct recording *recording = record_for(
        "0.3", target,
        ARGS("--idle", "--thread", "sleeps", "--thread", ident, "--thread", target->pid_text));
    assert_sampled(recording, ";sleeps$", 30);
    assert_sampled(recording, ";locks$", 30);
    assert_sampled(recording, "^<module>;", 30);
    assert_never_sampled(recording, "reads|awaits_child");
}

Test(record_waiting, thread_selects_one_that_starts_later)
{
    struct process *target = start_waiters(python_default(), "late");
    struct recording *recording =
        START_RECORDING("-p", target->pid_text, "-r", "2000", "--thread", "latecomer");
    process_send(target, "\n");
    process_wait_for(target, "burnt");
    process_stop(recording->pybpf, SIGINT);
    recording_finish(recording);
    assert_sampled(recording, ";latecomer;burn$", 10);
    assert_never_sampled(recording, "^<module>");
}

Test(record_waiting, gil_keeps_only_the_holder_even_with_idle)
{
    struct process *target = start_waiters(python_default(), "mixed");
    struct recording *recording = record_for("1", target, ARGS("--idle", "--gil"));
    assert_sampled(recording, ";spins", 1);
    assert_never_sampled(recording, ";(sleeps|locks|reads)");
}

Test(record_waiting, idle_works_without_bpf)
{
    struct process *target = start_waiters(python_default(), "asleep");
    assert_sampled(record_for("0.5", target, ARGS("--states", "--sampler", "poll")),
                   ";reads;\\[io: read\\]$", 30);
    assert_sampled(record_for("0.5", target, ARGS("--idle", "--blocking")), ";reads$", 5);
}

Test(record_waiting, threads_that_end_within_a_tick_add_up)
{
    static const char *const samplers[] = {"bpf", "poll"};
    for (size_t i = 0; i < COUNT_OF(samplers); i++) {
        struct process *target = start_waiters(python_default(), "brief");
        assert_sampled(RECORD(target, "--idle", "-r", "100", "--sampler", samplers[i]),
                       ";brief_nap$", 40);
    }
}

static void record_naps_suspended(const char *const environment[])
{
    struct process *target = start_waiters(python_default(), "moving");
    struct recording *recording =
        recording_start(ARGS("-p", target->pid_text, "-r", "1000", "--idle"),
                        &(struct process_options){.environment = environment});
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    process_wait(target);
    kill(recording->pybpf->pid, SIGCONT);
    recording_finish(recording);
    assert_sampled(recording, ";first_nap$", 195);
    assert_sampled(recording, ";second_nap$", 395);
    assert_sampled(recording, ";late_nap$", 195);
}

Test(record_waiting, threads_that_end_while_pybpf_is_suspended_keep_their_waits)
{
    record_naps_suspended(NULL);
}

Test(record_waiting, waits_whose_end_the_kernel_does_not_report_are_kept)
{
    record_naps_suspended(ARGS("PYBPF_TEST_MISS_RETURNS=1"));
}

Test(record_waiting, polling_does_not_give_a_suspension_to_the_next_stack)
{
    struct process *target = start_waiters(python_default(), "mixed");
    struct recording *recording =
        START_RECORDING("-p", target->pid_text, "-r", "1000", "--idle", "--sampler", "poll");
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    wait_for_cpu(target->pid, 0.4);
    kill(recording->pybpf->pid, SIGCONT);
    process_stop(recording->pybpf, SIGINT);
    cr_assert_geq(recording_finish_with(recording, "poll")->summary.lost, 200);
}

Test(record_waiting, running_time_that_overflows_the_ring_counts_as_lost)
{
    struct process *target = START_TARGET(python_default(), "record/deep.py", "500", "600");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "10000", "--idle");
    kill(recording->pybpf->pid, SIGSTOP);
    process_send(target, "\n");
    wait_for_cpu(target->pid, 0.6);
    kill(recording->pybpf->pid, SIGCONT);
    process_stop(recording->pybpf, SIGINT);
    cr_assert_geq(recording_finish(recording)->summary.lost, 2000);
}
