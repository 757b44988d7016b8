/* A recording is never lost, and never takes another file's place unasked. */
#include <fcntl.h>
#include <sys/stat.h>

#include "formats/read.h"
#include "run/formats.h"
#include "support/recording.h"
#include "support/test.h"

#define WORK CODE_THAT_WORKS(0.2)
#define SMALL_DISK "mkdir -p small; mount -t tmpfs -o size=64k none small; "
#define FILL "head -c 64k /dev/zero >small/filler"

TestSuite(safe_results, .init = require_bpf);

static struct process *run_with_small_disk(const char *script)
{
    scratch_write("script", textf(SMALL_DISK "%s", script));
    return RUN_SCRIPT("unshare --mount bash script");
}

static bool is_profile(const char *name)
{
    AUTO_CLOSE int fd = open(scratch_path(name), O_RDONLY | O_CLOEXEC);
    cr_assert_geq(fd, 0, "there is no %s", name);
    return file_is_profile(fd);
}

static void assert_rescued(const struct process *shell, const char *name)
{
    assert_status(shell, 1);
    assert_contains(shell->err, textf("saved as %s", scratch_path(name)));
    cr_assert(is_profile(name));
    struct stat status;
    cr_assert(stat(scratch_path(name), &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
}

Test(safe_results, the_default_name_spares_a_file_that_appears_meanwhile)
{
    const char *code = "import os, time; now = time.time()\n"
                       "for ago in range(130):\n"
                       "    stamp = time.strftime('%FT%TZ', time.gmtime(now - ago))\n"
                       "    open('py-%s.svg' % stamp, 'w').write('rival')\n";
    scratch_write("job.py", code);
    struct process *shell = RUN_SCRIPT("ln -s $PY py; TZ=UTC pybpf record ./py job.py && "
                                       "grep -l rival py-* | wc -l && grep -L rival py-*");
    assert_status(shell, 0);
    cr_assert(text_starts_with(shell->out, "130\n") && text_ends_with(shell->out, "Z-2.svg\n"));
    assert_contains(shell->err, textf("wrote %s", shell->out + strlen("130\n")));
}

Test(safe_results, the_commands_own_files_are_not_replaced)
{
    scratch_write("job.py", WORK);
    assert_refused(RUN_SCRIPT("pybpf record -o job.py $PY ./job.py"), 1, "not a profile");
    assert_refused(RUN_SCRIPT("cp /bin/sh run; pybpf record -o $UNSET ./run ./job.py"), 1,
                   "not a profile");
    assert_status(RUN_SCRIPT("cmp /bin/sh run && grep -q import job.py"), 0);
}

Test(safe_results, a_full_disk_is_refused_before_the_command_runs)
{
    static const char *const commands[] = {
        "pybpf record -o small/p", "pybpf record -o - >small/p",  "cd small; pybpf record",
        "pybpf top -o small/p",    "pybpf gil --json -o small/p", "pyflame -o small/p -t"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_refused(
            run_with_small_disk(textf(FILL "; %s touch %s", commands[i], scratch_path("ran"))), 1,
            "No space left");
    cr_assert_not(file_exists(scratch_path("ran")));
}

Test(safe_results, a_disk_that_fills_meanwhile_sends_the_result_elsewhere)
{
    scratch_write("job.py", WORK "os.system('" FILL "')\n");
    assert_rescued(run_with_small_disk("pybpf record -o small/p.html $PY job.py"), "pybpf-p.html");
    assert_rescued(run_with_small_disk("pybpf top -o small/p.svg $PY job.py"), "pybpf-p.svg");
    assert_rescued(run_with_small_disk("pybpf gil -o small/p.svg $PY job.py"), "pybpf-p-2.svg");
    assert_rescued(run_with_small_disk("pyflame -t $PY job.py >small/p"), "pybpf-output.txt");
}

Test(safe_results, so_do_a_closed_pipe_and_a_removed_folder)
{
    scratch_write("job.py", WORK "while not os.path.exists('closed'): pass\n");
    assert_rescued(RUN_SCRIPT("pybpf record -o - $PY job.py | (exec <&-; touch closed)"),
                   "pybpf-output.svg");
    scratch_write("job.py", WORK "os.rmdir('gone')\n");
    assert_rescued(RUN_SCRIPT("mkdir gone; chown nobody gone; "
                              "SUDO_UID=65534 pybpf record -o gone/p.pb.gz $PY job.py"),
                   "pybpf-p.pb.gz");
    struct stat status;
    cr_assert(stat(scratch_path("pybpf-p.pb.gz"), &status) == 0 && status.st_uid == NOBODY);
}

Test(safe_results, a_timeline_outgrows_its_temporary_folder)
{
    scratch_write("job.py", WORK);
    struct process *shell =
        run_with_small_disk("TMPDIR=small pybpf record -r 50000 -o p.perf $PY job.py");
    assert_status(shell, 0);
    size_t kept = summary_parse(shell->err).kept;
    cr_assert_gt(kept, 4096);
    cr_assert_eq(count_occurrences(file_read(scratch_path("p.perf"), NULL), "cpu-clock:\n"), kept);
}

Test(safe_results, a_timeline_that_is_cut_short_at_the_very_end_is_a_failure)
{
    require_bpf();
    scratch_write("job.py", CODE_THAT_WORKS(0.16));
    struct process *shell = RUN_SCRIPT(
        "(ulimit -f 1; pybpf record -r 50000 -f perf-script -o - $PY job.py) | grep -c cpu-clock:");
    assert_status(shell, 1);
    assert_contains(shell->err, "cannot keep the timeline");
    /* The batch that was in memory. At a lowered rate, each of its samples is several ticks. */
    assert_between(strtol(shell->out, NULL, 10), 2048, summary_parse(shell->err).kept - 1);
}

Test(safe_results, every_format_of_ours_is_known_for_a_profile)
{
    scratch_write("job.py", "sum(range(10**6))\n");
    for (size_t i = 0; format_at(i); i++) {
        assert_status(RUN_SCRIPT("pybpf record -r 2000 -f %s -o p $PY job.py", format_at(i)->name),
                      0);
        cr_expect(is_profile("p"), "%s", format_at(i)->name);
    }
}

Test(safe_results, so_is_every_format_of_py_spys)
{
    static const char *const formats[] = {"flamegraph", "raw", "speedscope", "chrometrace"};
    struct process *target = START_TARGET(python_default(), "busy_and_waiting.py");
    struct process *spies[COUNT_OF(formats)];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        spies[i] = START(require_tool("py-spy"), "record", "--nonblocking", "--idle", "-d", "1",
                         "-p", target->pid_text, "-f", formats[i], "-o", scratch_path(formats[i]));
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        assert_status(process_wait(spies[i]), 0);
        cr_expect(is_profile(formats[i]), "%s", formats[i]);
    }
}

Test(safe_results, a_users_own_files_are_not)
{
    static const char *const texts[] = {
        "{\"profiles\":[]}\n",
        "[{\"ph\":\"M\",\"pid\":1}]\n",
        "<?xml version=\"1.0\"?>\n<svg xmlns=\"http://www.w3.org/2000/svg\"><g/></svg>\n",
        "<!doctype html>\n<title>Results</title>\n",
        "apples 3\npears (large) 4\na;b 5\n",
        "main (app.py:1) 3\nand a note\n",
        "\x08\x01weights",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        scratch_write("own", texts[i]);
        assert_status(RUN_SCRIPT("gzip <own >own.gz"), 0);
        cr_expect(!is_profile("own") && !is_profile("own.gz"), "%s", texts[i]);
    }
    assert_status(RUN_SCRIPT("tar czf own.gz own"), 0);
    cr_expect_not(is_profile("own.gz"));
}
