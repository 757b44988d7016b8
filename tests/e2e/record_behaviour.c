/* Streams, statuses, signals and launched commands. */
#include <glob.h>
#include <sys/stat.h>

#include "support/recording.h"
#include "support/test.h"

#define IN_WORK "^<module>;work;burn$"
#define BUSY(...) python_default()->path, target_path("record/busy.py"), __VA_ARGS__

TestSuite(record_behaviour, .init = require_bpf);

Test(record_behaviour, a_signal_writes_what_there_is_and_spares_the_target)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct process *target = start_spinning();
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000");
        wait_for_cpu(target->pid, 0.1);
        process_stop(recording->pybpf, signals[i]);
        assert_sampled(recording_finish(recording), IN_WORK, 20);
        cr_assert(process_is_alive(target));
    }
}

Test(record_behaviour, duration_is_clock_time_in_any_unit)
{
    static const char *const spellings[] = {"0.3", "0.3s", "0.005m"};
    struct process *target = start_spinning();
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        uint64_t began = clock_now();
        struct recording *recording = recording_finish(
            START_RECORDING("-p", target->pid_text, "--idle", "-r", "1000", "-d", spellings[i]));
        cr_assert_geq(clock_now() - began, 300 * MILLISECOND);
        assert_between(recording->summary.kept, 270 - recording_excused(recording), 400);
    }
}

Test(record_behaviour, rate_sets_the_samples_per_second_of_cpu)
{
    const struct python *python = python_default();
    assert_between(RECORD(START_TARGET(python, "record/busy.py", "1"), "-r", "20")->summary.kept, 5,
                   40);
    struct summary summary =
        RECORD(START_TARGET(python, "record/busy.py", "0.3"), "-r", "50000")->summary;
    assert_between(summary.kept + summary.lost, 7500, 30000);
    summary = recording_finish(START_RECORDING(BUSY("1")))->summary;
    assert_between(summary.kept, 50, 200);
}

Test(record_behaviour, the_lowest_rate_is_a_sample_a_second)
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "asleep");
    struct recording *recording =
        START_RECORDING("-p", target->pid_text, "--idle", "-r", "1", "-d", "3");
    assert_between(recording_finish(recording)->summary.kept, 1, 5);
}

Test(record_behaviour, only_the_profile_goes_to_standard_output)
{
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0.1");
    struct process *pybpf = START_PYBPF("record", "-p", target->pid_text, "-r", "1000", "-f", "raw",
                                        "-o", "-", "-d", "unlimited");
    process_wait_for(pybpf, SAMPLING_BEGAN);
    process_wait(target);
    assert_status(process_wait(pybpf), 0);
    cr_assert_eq(folded_parse(pybpf->out)->total, summary_parse(pybpf->err).kept);
    assert_contains(pybpf->out, ";work (");
    cr_assert(text_ends_with(pybpf->err, " s of CPU\n"), "%s", pybpf->err);
    cr_assert(!strpbrk(pybpf->err, "\033\r"), "%s", pybpf->err);
}

Test(record_behaviour, quiet_says_nothing_and_verbose_says_more)
{
    const char *path = scratch_path("profile.svg");
    const char *usual = RUN_PYBPF("record", "-o", path, BUSY("0.1"))->err;
    const char *verbose = RUN_PYBPF("record", "-v", "-o", path, BUSY("0.1"))->err;
    cr_assert_gt(count_occurrences(verbose, "\n"), count_occurrences(usual, "\n"));
    struct process *quiet = RUN_PYBPF("record", "-q", "-o", path, BUSY("0.1"));
    assert_status(quiet, 0);
    cr_assert_str_empty(quiet->err, "%s", quiet->err);
}

Test(record_behaviour, no_command_writes_pprof_to_a_terminal)
{
    const char *pid = textf("-p %d", start_spinning()->pid);
    const char *const commands[] = {textf("record %s", pid), textf("gil %s", pid),
                                    textf("top %s", pid), "report -"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *command = textf("%s %s -f pprof -o /dev/stdout", pybpf_path(), commands[i]);
        struct process *terminal = RUN(require_tool("script"), "-qec", command, "/dev/null");
        assert_status(terminal, 1);
        assert_contains(terminal->out, "pprof is not text");
    }
}

Test(record_behaviour, a_terminal_shows_progress)
{
    struct process *target = start_spinning();
    const char *command =
        textf("exec %s record -p %d -o %s", pybpf_path(), target->pid, scratch_path("profile.svg"));
    struct process *terminal =
        START("env", "TERM=xterm", require_tool("script"), "-qec", command, "/dev/null");
    process_wait_for(terminal, " samples");
    process_wait_for(terminal, "\033[K");
    process_send(terminal, "\003");
    process_wait_for(terminal, "s of CPU");
    assert_status(process_wait(terminal), 0);
}

Test(record_behaviour, the_default_output_is_a_flame_graph_in_the_current_folder)
{
    struct process *pybpf = process_start(ARGS(pybpf_path(), "record", BUSY("0.1")),
                                          &(struct process_options){.folder = scratch_folder()});
    assert_status(process_wait(pybpf), 0);
    glob_t found;
    cr_assert(glob(scratch_path("*"), 0, NULL, &found) == 0 && found.gl_pathc == 1);
    cr_assert(text_ends_with(found.gl_pathv[0], ".svg"));
    assert_contains(pybpf->err, text_base_name(found.gl_pathv[0]));
    assert_contains(file_read(found.gl_pathv[0], NULL), "<svg");
    globfree(&found);
}

Test(record_behaviour, a_sleeping_target_succeeds_with_a_hint)
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "asleep");
    wait_until(pid_state(target->pid) == 'S');
    struct process *pybpf =
        RUN_PYBPF("record", "-p", target->pid_text, "-d", "0.2", "-o", scratch_path("p.svg"));
    assert_status(pybpf, 0);
    cr_assert_eq(summary_parse(pybpf->err).kept, 0);
    assert_contains(pybpf->err, "--idle");
}

Test(record_behaviour, a_command_keeps_its_streams_and_its_status)
{
    const char *code = "import sys; print(input()); sys.stderr.write('to stderr'); sys.exit(7)";
    struct recording *recording = START_RECORDING("--", python_default()->path, "-c", code);
    process_send(recording->pybpf, "from stdin\n");
    assert_status(process_wait(recording->pybpf), 7);
    cr_assert_str_eq(recording->pybpf->out, "from stdin\n");
    assert_contains(recording->pybpf->err, "to stderr");
    cr_assert(file_exists(recording->path));
}

Test(record_behaviour, a_command_inherits_no_files_or_blocked_signals_from_pybpf)
{
    const char *code = "import os, signal as s\n"
                       "print(os.listdir('/proc/self/fd'), s.pthread_sigmask(s.SIG_BLOCK, []), "
                       "[s.getsignal(n) for n in (s.SIGINT, s.SIGTERM, s.SIGHUP, s.SIGCHLD)])";
    const char *python = python_default()->path;
    const char *alone = RUN(python, "-c", code)->out;
    const char *launched = recording_finish(START_RECORDING("--", python, "-c", code))->pybpf->out;
    cr_assert_str_eq(launched, alone);
}

Test(record_behaviour, a_signal_is_forwarded_to_the_command)
{
    struct recording *recording = START_RECORDING(BUSY("0"));
    process_wait_for(recording->pybpf, "ready\n");
    assert_status(process_stop(recording->pybpf, SIGTERM), 128 + SIGTERM);
    cr_assert(file_exists(recording->path));
}

Test(record_behaviour, a_command_outlives_the_duration)
{
    struct recording *recording = START_RECORDING("-d", "0.2", BUSY("0", "7"));
    wait_until(file_exists(recording->path));
    cr_assert(process_is_alive(recording->pybpf));
    assert_status(process_wait(recording->pybpf), 7);
    assert_contains(recording->pybpf->out, "done");
}

Test(record_behaviour, kill_ends_a_command_at_the_duration)
{
    struct recording *recording = START_RECORDING("-d", "0.2", "--kill", BUSY("600"));
    process_wait(recording->pybpf);
    cr_assert(file_exists(recording->path));
    assert_lacks(recording->pybpf->out, "done");
    cr_assert_str_eq(summary_parse(recording->pybpf->err).sampler, "bpf");
}

Test(record_behaviour, under_sudo_the_caller_runs_the_command_and_owns_the_output)
{
    struct process_options sudo = {
        .environment = ARGS("SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody"),
        .folder = scratch_folder(),
    };
    const char *code = "import os; print(os.getresuid(), os.getresgid(), 0 in os.getgroups())";
    struct recording *recording =
        recording_finish(recording_start(ARGS("--", python_default()->path, "-c", code), &sudo));
    cr_assert_str_eq(recording->pybpf->out, "(65534, 65534, 65534) (65534, 65534, 65534) False\n");
    struct stat status;
    cr_assert(stat(recording->path, &status) == 0);
    cr_assert(status.st_uid == NOBODY && status.st_gid == NOBODY);
}

Test(record_behaviour, the_output_is_replaced_only_at_the_end)
{
    const char *path = scratch_write("profile", "old");
    struct process *pybpf =
        START_PYBPF("record", "-f", "raw", "-r", "1000", "-o", path, BUSY("0.1"));
    process_wait_for(pybpf, SAMPLING_BEGAN);
    assert_contains(file_read(path, NULL), "old");
    assert_status(process_wait(pybpf), 0);
    cr_assert_gt(folded_count_matching(folded_parse(file_read(path, NULL)), IN_WORK), 0);
}

Test(record_behaviour, under_sudo_the_command_gets_the_callers_name_and_home)
{
    struct process_options sudo = {
        .environment = ARGS("SUDO_UID=65534", "HOME=/root", "USER=root", "LOGNAME=chosen"),
        .folder = scratch_folder(),
    };
    const char *code = "import os, pwd; e = os.environ; "
                       "print(e['HOME'] == pwd.getpwuid(65534).pw_dir, e['USER'], e['LOGNAME'])";
    struct recording *recording =
        recording_start(ARGS("--", python_default()->path, "-c", code), &sudo);
    cr_assert_str_eq(process_wait(recording->pybpf)->out, "True nobody chosen\n");
}

Test(record_behaviour, a_failing_commands_status_wins_over_pybpfs_own)
{
    struct process *pybpf =
        START_PYBPF("record", "-o", scratch_path("profile.svg"), "--", "sh", "-c", "exit 7");
    assert_status(process_wait(pybpf), 7);
    assert_contains(pybpf->err, "not Python");
}

/* On a busy host, a real one can be as quick. */
Test(record_behaviour, a_python_that_ends_before_it_is_found_is_no_failure)
{
    cr_assert_eq(symlink(require_tool("true"), scratch_path("python3")), 0);
    struct recording *recording = recording_finish(START_RECORDING("--", scratch_path("python3")));
    assert_contains(recording->pybpf->err, "ended before Python was found");
    cr_assert_eq(recording->summary.kept, 0);
    assert_status(RUN_PYBPF("record", "-o", scratch_path("profile.svg"), "--", "true"), 1);
}

Test(record_behaviour, ctrl_c_reaches_a_command_in_a_group_of_its_own)
{
    /* Python's own handler misses a signal that comes just before the sleep. */
    const char *code = "import os, signal, time; signal.signal(signal.SIGINT, signal.SIG_DFL); "
                       "os.setpgrp(); print(6 * 7); time.sleep(3600)";
    const char *command = textf("exec %s record -o %s -- %s -c '%s'", pybpf_path(),
                                scratch_path("profile.svg"), python_default()->path, code);
    struct process *terminal = START(require_tool("script"), "-qec", command, "/dev/null");
    process_wait_for(terminal, "42\r");
    process_send(terminal, "\003");
    assert_status(process_wait(terminal), 128 + SIGINT);
}

Test(record_behaviour, a_background_job_shows_no_progress)
{
    const char *command = textf("set -m; %s record -d 0.6 -p %d -o %s & wait", pybpf_path(),
                                start_spinning()->pid, scratch_path("profile.svg"));
    struct process *terminal =
        START("env", "TERM=xterm", require_tool("script"), "-qec", command, "/dev/null");
    process_wait_for(terminal, "s of CPU");
    assert_lacks(terminal->out, "\033[K");
}

Test(record_behaviour, messages_stay_out_of_the_profile_when_standard_error_is_closed)
{
    const char *path = scratch_path("profile");
    const char *command = textf("exec %s record -i -f raw -d 0.1 -p %d -o %s 2>&-", pybpf_path(),
                                start_spinning()->pid, path);
    assert_status(RUN("sh", "-c", command), 0);
    assert_contains(file_read(path, NULL), "<module> (busy.py:");
    assert_lacks(file_read(path, NULL), "pybpf: ");
}
