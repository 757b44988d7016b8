/* A launched command keeps its arguments, its streams and its life. */
#include "support/recording.h"
#include "support/test.h"
#include "support/tmux.h"

#define JOB                                                                                        \
    CODE_THAT_WORKS(0.03)                                                                          \
    "print('OUT', sys.argv[1:], 5000)\n"                                                           \
    "print('ERR', 6000, file=sys.stderr)\n"
/* Prints, and works until there is a file named `go`. */
#define PATIENT_JOB                                                                                \
    "import os, sys\n"                                                                             \
    "print('EARLY', sys.stdout.isatty())\n"                                                        \
    "def patient():\n"                                                                             \
    "    while not os.path.exists('go'): pass\n"                                                   \
    "patient()\n"

static void set_up(void)
{
    require_bpf();
    scratch_write("job.py", JOB);
}

TestSuite(safe_jobs, .init = set_up);

static void start_on_screen(const char *job, const char *command)
{
    scratch_write("job.py", job);
    tmux_start("sh -i", 100, 40);
    PRESS(textf("PY=%s; %s; echo status=$?", python_default()->path, command), "Enter");
}

Test(safe_jobs, all_that_follows_the_commands_name_is_its_own)
{
    const char *model = scratch_write("model.bin", "weights");
    static const char *const commands[] = {"pybpf record", "pybpf top", "pybpf gil", "pyflame -t",
                                           "py-spy record --"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct process *shell = RUN_SCRIPT("%s $PY job.py -o model.bin -h -- -d", commands[i]);
        assert_status(shell, 0);
        assert_contains(textf("%s%s", shell->out, shell->err),
                        "['-o', 'model.bin', '-h', '--', '-d']");
    }
    struct process *serve = START_SCRIPT("exec pybpf serve $PY job.py -d 1");
    process_wait_for(serve, "OUT ['-d', '1']");
    cr_assert_str_eq(file_read(model, NULL), "weights");
}

Test(safe_jobs, the_link_refuses_late_options_that_py_spy_lacks)
{
    assert_refused(RUN_SCRIPT("py-spy record $PY job.py -v"), 2, "put -- before");
}

Test(safe_jobs, a_late_output_through_the_link_replaces_only_a_profile)
{
    const char *model = scratch_write("model.json", "{\"weights\": [1]}\n");
    static const char *const commands[] = {"record", "top"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct process *shell = RUN_SCRIPT("py-spy %s $PY job.py -o model.json", commands[i]);
        assert_refused(shell, 1, "put -- before");
        cr_assert_str_empty(shell->out);
    }
    struct process *shell = RUN_SCRIPT(": >p; for f in flamegraph raw; do "
                                       "py-spy record $PY job.py -o p -f $f -r 1000 || exit; done");
    assert_status(shell, 0);
    assert_contains(shell->out, "OUT [] 5000");
    cr_assert_gt(folded_parse(file_read(scratch_path("p"), NULL))->total, 0);
    cr_assert_str_eq(file_read(model, NULL), "{\"weights\": [1]}\n");
}

Test(safe_jobs, a_late_output_spares_what_the_command_wrote_there)
{
    scratch_write("job.py", JOB "open('model.bin', 'w').write('weights')\n");
    struct process *shell = RUN_SCRIPT("py-spy record $PY job.py -o model.bin");
    assert_status(shell, 1);
    cr_assert_str_eq(file_read(scratch_path("model.bin"), NULL), "weights");
    assert_contains(file_read(scratch_path("pybpf-model.bin"), NULL), "<svg");
}

Test(safe_jobs, its_output_stays_out_of_the_result)
{
    static const char *const commands[] = {
        "pybpf record -f raw -r 1000 -o - $JOB >f",
        "pybpf record -f raw -r 1000 -o f $JOB >f",
        "py-spy record -f raw -r 1000 -o /dev/stdout $JOB | cat >f",
        "py-spy record -f raw -r 1000 -o /dev/fd/3 $JOB >f 3>&1",
        "pybpf top -f raw -r 1000 -o - $JOB >f",
        "pybpf gil --json $JOB >f",
        "pybpf gil -f chrometrace -o /dev/stdout $JOB >f",
        "pyflame -r 0.001 -t $JOB >f",
    };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct process *shell = RUN_SCRIPT("JOB=\"$PY job.py\"; %s", commands[i]);
        assert_status(shell, 0);
        assert_contains(shell->err, "OUT [] 5000");
        const char *result = file_read(scratch_path("f"), NULL);
        assert_contains(result, strstr(commands[i], "--json") ? "verdict" : "job.py");
        static const char *const strangers[] = {"OUT", "ERR", "py-spy>", "%Own", "The GIL was"};
        for (size_t j = 0; j < COUNT_OF(strangers); j++)
            assert_lacks(result, strangers[j]);
    }
}

Test(safe_jobs, its_errors_are_not_replaced_by_the_result)
{
    assert_contains(RUN_SCRIPT("pybpf record -o f $PY job.py 2>f")->out, "ERR 6000");
    static const char *const paths[] = {"f", "-"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_status(RUN_SCRIPT("pybpf record -o %s $PY job.py >f 2>&1", paths[i]), 1);
        assert_contains(file_read(scratch_path("f"), NULL), "send standard error elsewhere");
        assert_lacks(file_read(scratch_path("f"), NULL), "OUT");
    }
}

Test(safe_jobs, it_keeps_all_its_streams_where_there_is_no_screen)
{
    scratch_write("job.py", JOB "print('IN', len(sys.stdin.readlines()))\n");
    static const char *const commands[] = {"pybpf top", "py-spy record --capture"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct process *shell = RUN_SCRIPT("seq 5 | %s $PY job.py", commands[i]);
        assert_status(shell, 0);
        assert_contains(shell->out, "OUT [] 5000");
        assert_contains(shell->out, "IN 5");
        assert_contains(shell->err, "ERR 6000");
    }
}

Test(safe_jobs, it_outlives_the_tables_and_their_reader)
{
    scratch_write("job.py", "import os, sys\n"
                            "while not os.path.exists('top.svg'): pass\n"
                            "sys.exit(7)\n");
    const char *top = "pybpf top --delay 0.2 -o top.svg";
    assert_status(RUN_SCRIPT("%s --batch 1 $PY job.py", top), 7);
    assert_status(RUN_SCRIPT("rm top.svg; %s $PY job.py | head -1", top), 7);
}

Test(safe_jobs, pybpf_says_when_it_ends_it)
{
    scratch_write("job.py", PATIENT_JOB);
    struct process *shell = RUN_SCRIPT("py-spy top --batch 1 --delay 0.5 $PY job.py");
    assert_status(shell, 0);
    assert_contains(shell->err, textf("ended %s", python_default()->path));
}

Test(safe_jobs, only_what_would_land_on_the_screen_is_held_and_it_is_shown_afterwards)
{
    start_on_screen(PATIENT_JOB "print('IN', len(sys.stdin.readlines()), file=sys.stderr)\n",
                    "seq 5 | pybpf top --delay 0.1 $PY job.py 2>errors");
    assert_lacks(screen_wait_for("patient \\(job.py\\)"), "EARLY");
    scratch_write("go", "");
    assert_contains(screen_wait_for("status=0"), "EARLY True");
    assert_contains(file_read(scratch_path("errors"), NULL), "IN 5");
}

Test(safe_jobs, it_gets_the_terminal_when_the_screen_has_gone)
{
    start_on_screen("print('EARLY')\nimport sys\nprint('LATE', sys.stdin.readlines())\n",
                    "pybpf top -d 0.5 $PY job.py");
    screen_wait_for("EARLY");
    PRESS("typed", "Enter", "C-d");
    assert_contains(screen_wait_for("status=0"), "LATE ['typed\\n']");
}

Test(safe_jobs, it_and_its_output_survive_the_death_of_top)
{
    start_on_screen(PATIENT_JOB "os.kill(os.getppid(), 9)\nprint('x' * 200000)\nprint('LATE')\n",
                    "pybpf top --delay 0.1 $PY job.py");
    screen_wait_for("patient \\(job.py\\)");
    scratch_write("go", "");
    screen_wait_for("LATE");
}

Test(safe_jobs, capture_shows_the_output_after_the_progress)
{
    start_on_screen(PATIENT_JOB, "pybpf record --capture $PY job.py");
    assert_lacks(screen_wait_for("[1-9][0-9]+ samples, .* 1 process"), "EARLY");
    scratch_write("go", "");
    assert_contains(screen_wait_for("status=0"), "EARLY True");
}
