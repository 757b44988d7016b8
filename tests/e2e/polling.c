/* Without BPF, totals and shares still agree with the target's own clocks. */
#include "support/apart.h"
#include "support/test.h"
#include "support/timed.h"

/* tests/frameworks/polling.c has the other shares. */
Test(polling, a_stack_that_never_rests_gets_its_share)
{
    check_restless_stack(python_default());
}

static struct process *start_changing(void)
{
    require_two_cpus();
    struct process *target = start_apart(python_default(), ARGS("record/timed.py", "restless"));
    process_send(target, "\n");
    return target;
}

/* Runs `program` without the rights for BPF. */
static const char *output_of(const char *program, const char *const arguments[])
{
    const char *const *start =
        ARGS(require_tool("setpriv"), "--bounding-set=-bpf,-sys_admin", program);
    struct process *run = run_apart(words_join(start, arguments));
    assert_status(run, 0);
    return run->out;
}

Test(polling, the_mark_is_read_back_as_a_mark)
{
    const char *folded = scratch_path("in.txt"), *pprof = scratch_path("profile.pb.gz");
    static const char text[] = "main (app.py:1);[changing] 3\n";
    file_write(folded, text, strlen(text));
    assert_status(RUN_PYBPF("report", folded, "-o", pprof), 0);
    assert_contains(RUN_PYBPF("report", pprof, "-f", "raw", "-o", "-")->out, ";[changing] 3");
    assert_contains(RUN_PYBPF("report", pprof, "-f", "flamegraph", "-o", "-")->out, "Incomplete");
}

Test(polling, the_mark_shows_in_every_command)
{
    const char *pid = start_changing()->pid_text;
    const char *spy = scratch_path("py-spy"), *path = scratch_path("profile.txt");
    cr_assert_eq(symlink(pybpf_path(), spy), 0);
    output_of(spy, ARGS("record", "-p", pid, "-d", "0.2", "-f", "raw", "-o", path));
    assert_contains(file_read(path, NULL), ";[changing] ");
    assert_contains(output_of(pybpf_path(), ARGS("pyflame", "-s", "0.2", "-p", pid)),
                    ";<pybpf>:[changing]:0 ");
    const char *top =
        output_of(pybpf_path(), ARGS("top", "-p", pid, "--batch", "1", "--delay", "0.2"));
    assert_contains(top, "[changing]");
    assert_contains(top, "restless");
    assert_contains(output_of(pybpf_path(), ARGS("dump", "-p", pid)), "restless (timed.py:");
}

Test(polling, an_orphan_that_the_target_reaps_counts_once)
{
    assert_all_counted(record_timed(python_default(), ARGS("orphans"), "100", ARGS(POLL, "-s")));
}

static void assert_newcomers_counted(const char *const flags[])
{
    pid_namespace_enter();
    struct recording *recording =
        recording_start(words_join(ARGS(POLL, "--match", "process_time"), flags), NULL);
    for (int i = 0; i < 6; i++)
        assert_status(RUN(python_default()->path, "-Sc", CODE_THAT_WORKS(0.2)), 0);
    process_stop(recording->pybpf, SIGINT);
    struct summary summary = recording_finish_with(recording, "poll")->summary;
    /* Up to a tick of each is past when it was last seen. */
    cr_assert_geq(summary.kept + summary.lost, 6 * 19 - 2, "%s", recording->pybpf->err);
    assert_sampled(recording, "^<module>$", 6 * 14);
}

Test(polling, new_processes_on_a_host_count_from_their_birth)
{
    assert_newcomers_counted(ARGS("-r", "100"));
}

Test(polling, new_processes_on_a_host_count_from_their_birth_by_the_clock)
{
    assert_newcomers_counted(ARGS("--idle"));
}

Test(polling, children_that_are_never_seen_count_as_lost)
{
    struct process *target = START_TARGET(python_default(), "record/timed.py", "children");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000", POLL, "-s");
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    process_send(target, "\n");
    process_wait_for(target, "timed ");
    kill(recording->pybpf->pid, SIGCONT);
    assert_all_counted(timed_finish(target, recording, "1000", "poll"));
    cr_assert_lt(recording->summary.kept, 10);
}

Test(polling, a_child_that_is_not_python_is_counted)
{
    struct timed timed = record_timed(python_default(), ARGS("shell"), "100", ARGS(POLL, "-s"));
    cr_assert_geq(timed.all, 0.9);
    cr_assert_leq(timed.recording->summary.lost, 40);
    assert_sampled(timed.recording, ";\\[child: [a-z]+\\]$", 1);
    assert_sampled(timed.recording, ";first;spin", 1);
}

static void assert_closed_process_is_lost(const char *clock, const char *const flags[])
{
    static const struct process_options as_nobody = {.as_nobody = true};
    scratch_copy(target_path("record/pace.py"));
    struct process *target = python_start_target(
        python_default(), ARGS("record/timed.py", "closes_itself", clock), &as_nobody);
    struct recording *recording =
        recording_start(words_join(ARGS("-p", target->pid_text, "-r", "1000"), flags), &as_nobody);
    process_send(target, "\n");
    struct timed timed = timed_finish(target, recording, "1000", sampler_for(flags));
    assert_contains(recording->pybpf->err, " unreadable");
    cr_assert_geq(recording->summary.lost, 0.5 * timed.second * timed.rate);
    assert_never_sampled(recording, ";second");
    assert_sampled(recording, ";first;", 1);
    if (text_equal(clock, "cpu"))
        assert_all_counted(timed);
}

Test(polling, a_process_that_closes_itself_counts_as_unreadable)
{
    assert_closed_process_is_lost("cpu", ARGS(POLL));
    assert_closed_process_is_lost("wall", ARGS(POLL, "--idle"));
}
