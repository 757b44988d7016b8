/* Bad input gets one clear line and a failing status, and destroys nothing. */
#include <sys/stat.h>

#include "support/recording.h"
#include "support/test.h"

#define PRECIOUS "an earlier profile"
#define FAILURE 1
#define USAGE 2

static void assert_untouched(const char *path)
{
    const char *content = file_read(path, NULL);
    cr_assert_str_eq(content, PRECIOUS);
}

/* Gives the line. */
static const char *assert_record_refuses(int status, const char *part, const char *const flags[])
{
    const char *path = scratch_write("precious.svg", PRECIOUS);
    struct process *pybpf =
        process_start(words_join(ARGS(pybpf_path(), "record", "-o", path), flags), NULL);
    assert_refused(process_wait(pybpf), status, part);
    cr_assert_str_empty(pybpf->out);
    assert_untouched(path);
    return pybpf->err;
}

static void assert_has_remedy(const char *line)
{
    assert_contains(line, "; ");
}

Test(record_refusals, bad_flags)
{
    static const char *const cases[][3] = {
        {"-r", "0", "rate"},
        {"-r", "50001", "rate"},
        {"-r", "1.5", "rate"},
        {"-r", "-1", "rate"},
        {"-r", "", "rate"},
        {"-d", "soon", "duration"},
        {"-d", "-1", "duration"},
        {"-d", "nan", "duration"},
        {"-d", "1e30", "duration"},
        {"-f", "gif", "speedscope"},
        {"-p", "abc", "pid"},
        {"-p", "0", "pid"},
        {"-p", "4294967297", "pid"},
        {"--sampler", "magic", "poll"},
        {"--python-version", "three", "python-version"},
        {"--no-such-flag", "-t", "--no-such-flag"},
        {"-F", "--nolineno", "--nolineno"},
    };
    const char *pid = START_TARGET(python_default(), "record/busy.py", "0")->pid_text;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_record_refuses(USAGE, cases[i][2], ARGS("-p", pid, cases[i][0], cases[i][1]));
    assert_record_refuses(USAGE, "-r needs", ARGS("-p", pid, "-r"));
}

Test(record_refusals, no_target)
{
    assert_record_refuses(USAGE, "-p", ARGS("-d", "1"));
}

Test(record_refusals, no_such_process)
{
    const char *past_the_largest_pid = "4194305";
    assert_has_remedy(
        assert_record_refuses(FAILURE, past_the_largest_pid, ARGS("-p", past_the_largest_pid)));
}

Test(record_refusals, a_zombie)
{
    struct process *zombie = START(python_default()->path, "-c", "");
    wait_until(pid_state(zombie->pid) == 'Z');
    assert_record_refuses(FAILURE, zombie->pid_text, ARGS("-p", zombie->pid_text));
}

Test(record_refusals, not_python)
{
    struct process *cat = START("cat");
    process_send(cat, "ready\n");
    process_wait_for(cat, "ready\n");
    assert_has_remedy(assert_record_refuses(FAILURE, "Python", ARGS("-p", cat->pid_text)));
}

Test(record_refusals, no_such_command)
{
    assert_record_refuses(FAILURE, "no-such-command", ARGS("--", scratch_path("no-such-command")));
}

/* Debian's Python, made to call itself 3.99. */
static struct process *start_future_python(void)
{
    const char *patch = "import platform, struct, sys\n"
                        "data = open(sys.executable, 'rb').read()\n"
                        "version, hexversion = platform.python_version(), sys.hexversion\n"
                        "for old, new in [(version.encode(), b'3.99' + version[4:].encode()),\n"
                        "                 (struct.pack('Q', hexversion),\n"
                        "                  struct.pack('Q', 0x03630000 | hexversion & 0xffff))]:\n"
                        "    data = data.replace(old, new)\n"
                        "open(sys.argv[1], 'wb').write(data)";
    const char *program = scratch_path("future");
    assert_status(RUN(python_default()->path, "-c", patch, program), 0);
    cr_assert(chmod(program, 0755) == 0);
    return START_TARGET(&(struct python){.path = program}, "record/busy.py", "0.15");
}

Test(record_refusals, an_unknown_python_by_name_unless_told_what_it_is)
{
    struct process *target = start_future_python();
    assert_has_remedy(assert_record_refuses(FAILURE, "3.99", ARGS("-p", target->pid_text)));
    const char *truth = textf("3.%d", python_default()->version % 100);
    assert_sampled(RECORD(target, "--python-version", truth), "^<module>;work;burn$", 20);
}

Test(record_refusals, another_users_process)
{
    require_root();
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0");
    struct process *pybpf = process_start(
        ARGS(scratch_copy(pybpf_path()), "record", "-p", target->pid_text, "-o", scratch_path("p")),
        &(struct process_options){.as_nobody = true});
    assert_refused(process_wait(pybpf), FAILURE, "run as root");
    cr_assert_not(file_exists(scratch_path("p")));
}

Test(record_refusals, an_unwritable_output_before_the_command_starts)
{
    const char *outputs[] = {scratch_path("absent/profile.svg"), scratch_folder()};
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        struct process *pybpf =
            RUN_PYBPF("record", "-o", outputs[i], "--", python_default()->path, "-c", "print(1)");
        assert_refused(pybpf, FAILURE, outputs[i]);
        assert_has_remedy(pybpf->err);
        cr_assert_str_empty(pybpf->out);
    }
}

Test(record_refusals, a_full_disk_keeps_the_earlier_file)
{
    require_bpf();
    const char *script = "mount -t tmpfs -o size=4k none \"$0\" && cd \"$0\" && "
                         "printf '" PRECIOUS "' >out && \"$@\" >/dev/null; "
                         "status=$?; ls -A; cat out; exit $status";
    static const char *const formats[] = {"flamegraph", "raw", "pprof", "speedscope",
                                          "chrometrace"};
    const char *disk = scratch_path("disk");
    cr_assert(mkdir(disk, 0755) == 0);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct process *shell = RUN("unshare", "--mount", "sh", "-c", script, disk, pybpf_path(),
                                    "record", "-q", "-r", "1000", "-f", formats[i], "-o", "out",
                                    python_default()->path, target_path("record/busy.py"), "0.05");
        assert_refused(shell, FAILURE, "No space left");
        assert_has_remedy(shell->err);
        cr_assert_str_eq(shell->out, "out\n" PRECIOUS);
    }
}

Test(record_refusals, a_full_standard_output)
{
    require_bpf();
    struct process *shell =
        RUN_SCRIPT("pybpf record -q -o - -- $PY -c 'sum(range(3000000))' >/dev/full");
    assert_refused(shell, FAILURE, "No space left");
}
