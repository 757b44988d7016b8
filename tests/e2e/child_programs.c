/* Descendants that are not Python. Counts are at 1 kHz, and are held against the kernel's own. */
#include <sys/stat.h>

#include "support/recording.h"
#include "support/test.h"

#define SHELL "\\[child: sh\\]$"
#define START_SCENARIOS(...) START_TARGET(python_default(), "record/starting.py", __VA_ARGS__)

static double took(const struct process *target, const char *scenario)
{
    return 1000 * number_after(target->out, textf("%s took ", scenario));
}

/* A clock that is read at an exec lags by up to a scheduler tick. */
static void assert_counted(const struct recording *recording, const char *pattern, double expected)
{
    long count = folded_count_matching(recording->folded, pattern);
    cr_assert(count >= 0.97 * expected - 12 - MIN(recording_excused(recording), expected / 2) &&
                  count <= 1.03 * expected + 12,
              "%ld samples match %s, not %.0f:\n%.3000s\n%s", count, pattern, expected,
              recording->folded->text, recording->pybpf->err);
}

TestKeyPythons(child_programs, each_is_counted_below_the_line_that_started_it)
{
    struct process *target =
        START_TARGET(python, "record/starting.py", "by_subprocess", "by_subprocess_with_fork",
                     "by_system", "by_fork_and_exec", "by_thread");
    struct recording *recording = RECORD(target, "-s");
    assert_counted(recording, ";by_subprocess;.*_execute_child;" SHELL,
                   took(target, "by_subprocess"));
    assert_counted(recording, ";by_subprocess_with_fork;.*_execute_child;" SHELL,
                   took(target, "by_subprocess_with_fork"));
    assert_counted(recording, "^process [^;]*;<module>;by_system;" SHELL,
                   took(target, "by_system"));
    assert_counted(recording, ";by_fork_and_exec;" SHELL, took(target, "by_fork_and_exec"));
    assert_counted(recording, ";in_thread;.*" SHELL, took(target, "by_thread"));
    assert_lacks(recording->pybpf->err, "left out");
    const char *source = file_read(target_path("record/starting.py"), NULL);
    size_t line = 1 + count_occurrences(source, "\n") -
                  count_occurrences(strstr(source, "pid = os.fork()"), "\n");
    assert_contains(recording->folded->text, textf("starting.py:%zu);[child: sh]", line));
}

Test(child_programs, shells_pipelines_and_threads_are_seen_through)
{
    struct process *target = START_SCENARIOS("by_posix_spawn", "pipeline", "threaded");
    struct recording *recording = RECORD(target, "-s");
    assert_counted(recording, ";by_posix_spawn;" SHELL, took(target, "by_posix_spawn"));
    assert_counted(recording, ";pipeline;.*_execute_child;\\[child: (sh|head|gzip)\\]$",
                   took(target, "pipeline"));
    assert_sampled(recording, ";pipeline;.*\\[child: gzip\\]$", took(target, "pipeline") / 2);
    assert_counted(recording, ";threaded;.*_execute_child;\\[child: (sh|seq|sort)\\]$",
                   took(target, "threaded"));
}

Test(child_programs, a_thousand_brief_ones_add_up)
{
    struct process *target = START_SCENARIOS("brief");
    struct recording *recording = RECORD(target, "-s");
    assert_counted(recording, ";brief;.*_execute_child;\\[child: true\\]$", took(target, "brief"));
}

Test(child_programs, a_script_has_its_own_name_in_full)
{
    const char *script =
        scratch_write("a-name-of-over-fifteen-bytes.sh",
                      "#!/bin/sh\ni=0; while [ $i -lt 40000 ]; do i=$((i+1)); done\n");
    cr_assert_eq(chmod(script, 0755), 0);
    struct process *target = python_start_target(
        python_default(), ARGS("record/starting.py", "scripted"),
        &(struct process_options){.environment = ARGS(textf("SCRIPT=%s", script))});
    struct recording *recording = RECORD(target, "-s");
    assert_counted(recording, "\\[child: a-name-of-over-fifteen-bytes.sh\\]$",
                   took(target, "scripted"));
}

Test(child_programs, an_exec_divides_the_time_between_python_and_the_program)
{
    struct process *target = START_SCENARIOS("work_and_exec", "wrapper");
    struct recording *recording = RECORD(target, "-s");
    const struct folded *folded = recording->folded;
    assert_counted(recording, ";work_and_exec;" SHELL, took(target, "work_and_exec") - 100);
    assert_sampled(recording, ";work_and_exec;work;burn$", 70);
    assert_sampled(recording, ";wrapper;.*" SHELL, 10);
    assert_sampled(recording, "busy.py 0.1\";<module>;work;burn$", 70);
    double wrapped = (double)(folded_count_matching(folded, ";wrapper;.*" SHELL) +
                              folded_count(folded, "busy.py 0.1\";") + recording->summary.lost);
    assert_between(wrapped, took(target, "wrapper") - 15, took(target, "wrapper") + 25);
}

/* pybpf is suspended, so it finds Python in none of them. */
Test(child_programs, a_python_that_was_never_found_is_no_other_program)
{
    struct process *target = START_SCENARIOS("brief_pythons");
    struct recording *recording = START_RECORDING("-s", "-r", "1000", "-p", target->pid_text);
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    process_wait(target);
    kill(recording->pybpf->pid, SIGCONT);
    assert_never_sampled(recording_finish(recording), "\\[child");
    assert_counted(recording, ";brief_pythons;.*;\\[interpreter start\\]$",
                   took(target, "brief_pythons"));
}

/* The target is reaped only at the end, so that its clock can still be read. */
Test(child_programs, those_that_a_full_ring_hid_count_as_lost)
{
    struct process *target = START_SCENARIOS("after_a_flood");
    struct recording *recording = START_RECORDING("-s", "-r", "1000", "-p", target->pid_text);
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    process_send(target, "\n");
    process_wait_for(target, "all done");
    kill(recording->pybpf->pid, SIGCONT);
    struct summary summary = recording_finish(recording)->summary;
    double used = 1000 * number_after(target->out, "in all ");
    cr_assert_lt(folded_count(recording->folded, "[child: "), 0.9 * took(target, "after_a_flood"));
    assert_between(summary.kept + summary.lost, 0.97 * used - 30, 1.03 * used + 30);
}

Test(child_programs, an_orphan_is_counted_to_its_end_but_a_sleeping_one_is_not_awaited)
{
    struct process *target = START_SCENARIOS("orphan", "daemon");
    struct recording *recording = RECORD(target, "-s");
    double used = strtod(process_wait_for(target, "nanoseconds "), NULL) / 1e6;
    assert_counted(recording, ";orphan;.*" SHELL, used);
}

Test(child_programs, one_that_was_there_before_has_no_line)
{
    struct process *target = START_SCENARIOS("earlier");
    struct recording *recording = RECORD(target, "-s");
    assert_counted(recording, "^process [^;]*starting.py earlier\";" SHELL,
                   took(target, "earlier"));
}

static void assert_polled(const char *const flags[])
{
    struct process *target = START_SCENARIOS("long_pipeline");
    struct recording *recording = record_target(target, flags);
    double used = took(target, "long_pipeline");
    long count = folded_count_matching(recording->folded, "^process [^;]*;\\[child: [a-z]+\\]$");
    /* What each used after the last look at it is lost. */
    assert_between(count, 0.6 * used, used + 5);
    assert_never_sampled(recording, "<module>.*\\[child");
    if (!text_equal(flags[0], "--idle"))
        assert_between(recording->summary.kept + recording->summary.lost, used - 20, used + 60);
}

Test(child_programs, polling_counts_them_with_no_line)
{
    assert_polled(ARGS("-s", "--sampler", "poll"));
    assert_polled(ARGS("--idle", "-s", "--sampler", "poll"));
}

Test(child_programs, polling_sees_the_exec_of_one_that_shared_its_parents_memory)
{
    const char *fifo = scratch_path("fifo");
    cr_assert_eq(mkfifo(fifo, 0600), 0);
    struct process *target =
        python_start_target(python_default(), ARGS("record/starting.py", "held_before_exec"),
                            &(struct process_options){.environment = ARGS(textf("FIFO=%s", fifo))});
    process_send(target, "\n");
    wait_until(*file_read(textf("/proc/%d/task/%d/children", target->pid, target->pid), NULL));
    struct recording *recording =
        START_RECORDING("-s", "--sampler", "poll", "-r", "1000", "-p", target->pid_text);
    assert_status(RUN_SCRIPT(": > %s", fifo), 0);
    process_wait(target);
    assert_sampled(recording_finish_with(recording, "poll"), "^process [^;]*;" SHELL,
                   took(target, "held_before_exec") / 2);
}

Test(child_programs, by_the_clock_they_count_while_they_run)
{
    struct process *target = START_SCENARIOS("by_thread");
    struct recording *recording = RECORD(target, "-s", "--states", "-t");
    assert_counted(recording, "starter;.*;in_thread;.*" SHELL, took(target, "by_thread"));
    assert_sampled(recording, ";in_thread;.*\\[blocked: wait4\\]$", took(target, "by_thread") / 2);
}

Test(child_programs, a_chosen_thread_keeps_its_own)
{
    struct process *target = START_SCENARIOS("by_thread", "by_system");
    struct recording *recording = RECORD(target, "-s", "--thread", "MainThread");
    assert_counted(recording, SHELL, took(target, "by_system"));
    assert_never_sampled(recording, "in_thread");
}

Test(child_programs, native_frames_lead_to_the_fork_and_the_kernels_do_not)
{
    struct process *target = START_SCENARIOS("by_system");
    struct recording *recording = RECORD(target, "-s", "--native", "--kernel");
    assert_counted(recording, ";by_system;.*system.*;" SHELL, took(target, "by_system"));
    assert_never_sampled(recording, "(syscall|kernel_clone).*\\[child");
}

Test(child_programs, they_have_the_labels_of_the_stack_that_started_them)
{
    struct process *target = START_SCENARIOS("tenants");
    struct recording *recording = RECORD(target, "-s", "--label-from", "tenant=serve:tenant");
    assert_counted(recording, "^tenant=(north|south);.*;serve;" SHELL, took(target, "tenants"));
    assert_sampled(recording, "^tenant=north;.*" SHELL, took(target, "tenants") / 5);
    assert_sampled(recording, "^tenant=south;.*" SHELL, took(target, "tenants") / 5);
}

Test(child_programs, the_starting_line_outlasts_the_tables_of_a_store)
{
    require_bpf();
    struct process *run =
        RUN_SCRIPT("pybpf record -s -r 5000 --store store --every 0.2s $PY %s code_churn && "
                   "pybpf report store -f raw -o out.raw",
                   target_path("record/starting.py"));
    assert_status(run, 0);
    const struct folded *folded = folded_parse(file_read(scratch_path("out.raw"), NULL));
    double count = (double)folded_count_matching(folded, "^<module>;code_churn;.*" SHELL) / 5;
    struct summary summary = summary_parse(run->err);
    assert_between(count, took(run, "code_churn") - 15 - summary_excused(&summary) / 5,
                   took(run, "code_churn") + 15);
}

Test(child_programs, top_lists_them)
{
    require_bpf();
    struct process *target = START_SCENARIOS("long_pipeline");
    struct process *top =
        START_PYBPF("top", "-s", "--batch", "1000", "--delay", "0.1", "-p", target->pid_text);
    process_wait_for(top, "Active");
    process_wait(target);
    assert_status(process_wait(top), 0);
    assert_contains(top->out, "[child: gzip]");
}

Test(child_programs, the_gil_and_wide_selections_leave_them_alone)
{
    assert_never_sampled(RECORD(START_SCENARIOS("by_system"), "-s", "--gil"), "\\[child");
    struct process *wide = RUN_SCRIPT(
        "unshare --pid --fork --mount-proc bash -c 'mkfifo in; "
        "$PY %s by_system <in >said & exec 3>in; until grep -q ready said; do sleep 0.01; done; "
        "pybpf record -s --all -r 1000 -f raw -o out 2>log 3>&- & pybpf=$!; "
        "until grep -q sampling log; do sleep 0.01; done; exec 3>&-; "
        "until grep -q \"all done\" said; do sleep 0.01; done; kill -TERM $pybpf; wait $pybpf'",
        target_path("record/starting.py"));
    assert_status(wide, 0);
    assert_lacks(file_read(scratch_path("out"), NULL), "[child");
}

Test(child_programs, polling_tells_their_time_when_they_are_not_followed)
{
    struct process *pybpf = RUN_PYBPF("record", "--sampler", "poll", "-o", scratch_path("out.svg"),
                                      python_default()->path, target_path("record/starting.py"),
                                      "threaded", "by_system");
    double used = took(pybpf, "threaded") + took(pybpf, "by_system");
    assert_between(1000 * number_after(pybpf->err, "child processes used "), used - 30, used + 10);
    assert_contains(pybpf->err, "add -s");
}

Test(child_programs, their_time_is_told_when_they_are_not_followed)
{
    struct process *target = START_SCENARIOS("threaded", "by_system");
    const char *said = RECORD(target)->pybpf->err;
    double used = took(target, "threaded") + took(target, "by_system");
    assert_between(1000 * number_after(said, "child processes used "), used - 30, used + 10);
    assert_lacks(RECORD(START_SCENARIOS("work", "daemon"))->pybpf->err, "add -s");
}

Test(child_programs, a_master_is_advised_its_workers_however_quiet)
{
    struct process *master = START_TARGET(python_default(), "record/tree.py", "born_earlier");
    wait_until(pid_state(master->pid) == 'S');
    struct process *pybpf = RUN_PYBPF("record", "-d", "0.1", "-o", "-", "-p", master->pid_text);
    assert_contains(pybpf->err, "leaves out 1 forked worker; add -s");
    assert_lacks(pybpf->err, "--idle");
}

Test(child_programs, ticks_that_interrupt_forks_mix_up_no_stacks)
{
    struct process *target = START_SCENARIOS("rivals");
    struct recording *recording = RECORD(target, "-s", "-r", "10000");
    double right = (double)folded_count_matching(
        recording->folded, ";(start_true;.*\\[child: true|start_false;.*\\[child: false)\\]$");
    cr_assert_eq(right, folded_count(recording->folded, "[child: "), "%s", recording->folded->text);
    assert_between(right / 10, 0.9 * took(target, "rivals") - recording_excused(recording) / 10,
                   1.03 * took(target, "rivals"));
}
