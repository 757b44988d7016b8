/* `pybpf pyflame` on real processes. */
#include "support/test.h"

#define TARGET "busy_and_waiting.py"

static struct process *start_target(const struct python *python)
{
    require_bpf();
    return START_TARGET(python, TARGET);
}

static const char *frame(const char *function_and_line)
{
    return textf("%s:%s", target_path(TARGET), function_and_line);
}

static const char *waiter_ident(struct process *target)
{
    return textf("%lu", strtoul(process_wait_for(target, "waiter "), NULL, 10));
}

static const struct folded *folded_output(struct process *pyflame)
{
    assert_status(pyflame, 0);
    assert_lacks(pyflame->err, "poll"); /* so BPF took the samples */
    return folded_parse(pyflame->out);
}

TestKeyPythons(pyflame, ctrl_c_writes_only_the_holder_of_the_gil)
{
    struct process *target = start_target(python);
    struct process *pyflame =
        START_PYBPF("pyflame", "-x", "-s", "-1", "-r", "0.001", "-p", target->pid_text);
    wait_until_idle(pyflame);
    wait_for_cpu(target->pid, 0.2);
    const struct folded *folded = folded_output(process_stop(pyflame, SIGINT));
    cr_assert_gt(folded_count(folded, textf("%s;%s", frame("work:17"), frame("spin:1"))), 0);
    assert_lacks(folded->text, frame("wait:"));
    assert_lacks(folded->text, "(idle)");
}

Test(pyflame, a_sleeping_process_is_idle_and_a_link_runs_it)
{
    require_bpf();
    struct process *target = START(python_default()->path, "-uc", "print('ready'); input()");
    process_wait_for(target, "ready");
    cr_assert_eq(symlink(pybpf_path(), scratch_path("pyflame")), 0);
    struct process *pyflame =
        RUN(scratch_path("pyflame"), "--bogus", "--seconds=0.3", target->pid_text);
    cr_assert_gt(folded_count(folded_output(pyflame), "(idle)"), 0);
    assert_contains(pyflame->err, "ignoring --bogus");
    assert_contains(pyflame->err, "deprecated");
}

Test(pyflame, only_keeps_one_thread_and_n_drops_the_lines)
{
    struct process *target = start_target(python_default());
    const struct folded *folded = folded_output(RUN_PYBPF(
        "pyflame", "--threads", "--only", waiter_ident(target), "-n", "--abi",
        textf("3%d", python_default()->version % 100), "-s", "0.3", "-p", target->pid_text));
    cr_assert_eq(array_length(folded->stacks), 1, "%s", folded->text);
    cr_assert(text_ends_with(folded->stacks[0].text, frame("wait")), "%s", folded->text);
}

Test(pyflame, the_flame_chart_alternates_times_and_stacks)
{
    struct process *target = start_target(python_default());
    uint64_t last = clock_unix() / MICROSECOND;
    struct process *pyflame =
        RUN_PYBPF("pyflame", "--flamechart", "--threads", "-s", "0.3", "-p", target->pid_text);
    assert_status(pyflame, 0);
    assert_contains(pyflame->out, textf("%s;\n", frame("wait:21")));
    for (char *line = pyflame->out; *line; line++) {
        uint64_t time = strtoull(line, &line, 10);
        cr_assert(*line == '\n' && time >= last && time <= clock_unix() / MICROSECOND);
        last = time;
        line = strchr(line + 1, '\n');
        cr_assert(line && line[-1] == ';');
    }
}

/* With so many short waits, threads' samples are held back, and arrive out of order. */
Test(pyflame, the_flame_chart_dates_samples_that_came_late)
{
    require_bpf();
    static const char code[] =
        "import threading, time\n"
        "def chatter():\n"
        "    while True: time.sleep(0.0001)\n"
        "def early():\n"
        "    for _ in range(300): time.sleep(0.001)\n"
        "for _ in range(20): threading.Thread(target=chatter, daemon=True).start()\n"
        "early()\n"
        "print('returned', time.time() * 1e6)\n"
        "time.sleep(0.5)\n";
    struct process *pyflame = RUN_PYBPF("pyflame", "--flamechart", "--threads", "-r", "0.002", "-t",
                                        python_default()->path, "-c", code);
    double returned = number_after(pyflame->err, "returned ");
    long early = 0, late = 0;
    for (char *rest = pyflame->out, *time; (time = strsep(&rest, "\n")) && rest;) {
        bool is_early = strstr(strsep(&rest, "\n"), ":early:");
        early += is_early;
        late += is_early && strtod(time, NULL) > returned + 1e5;
    }
    cr_assert_gt(early, 20);
    cr_assert_leq(late, early / 5);
}

Test(pyflame, dump_gives_each_thread_newest_first)
{
    struct process *target = start_target(python_default());
    struct process *pyflame = RUN_PYBPF("pyflame", "-d", "-p", target->pid_text);
    assert_status(pyflame, 0);
    assert_contains(pyflame->out, textf("\n\n%s:\n%s\n", waiter_ident(target), frame("wait:21")));
    cr_assert_lt(strstr(pyflame->out, frame("work:17")), strstr(pyflame->out, frame("wait:21")));
    cr_assert_eq(count_occurrences(pyflame->out, "\n\n"), 2);
}

Test(pyflame, trace_follows_a_command_to_its_end_and_hides_its_status)
{
    require_bpf();
    const char *path = scratch_path("out");
    struct process *pyflame =
        RUN_PYBPF("pyflame", "-s", "0", "-o", path, "-t", python_default()->path, "-c",
                  "import time\nwhile time.process_time() < 0.4: pass\nraise SystemExit(7)");
    assert_status(pyflame, 0);
    cr_assert_gt(folded_count(folded_parse(file_read(path, NULL)), "<string>:<module>:2"), 0);
}

Test(pyflame, mistakes_give_status_1)
{
    const char *pid = textf("%d", getpid());
    assert_refused(RUN_PYBPF("pyflame"), 1, "nothing to profile");
    assert_refused(RUN_PYBPF("pyflame", "-t"), 1, "needs a command");
    assert_refused(RUN_PYBPF("pyflame", "-d", "-t", "true"), 1, "-d");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "-t", "true"), 1, "-p");
    assert_refused(RUN_PYBPF("pyflame", "-p", "abc"), 1, "abc");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "--abi", "3"), 1, "not an ABI");
    assert_refused(RUN_PYBPF("pyflame", "--abi", "99"), 1, "9.9 is not supported");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "-r", "100"), 1, "time between samples");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "-s", "nan"), 1, "number of seconds");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "--only", "1"), 1, "--threads");
    assert_refused(RUN_PYBPF("pyflame", "-p", pid, "-o", scratch_folder()), 1, "not a folder");
}
