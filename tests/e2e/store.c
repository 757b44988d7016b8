/* `pybpf record --store`. */
#include <fcntl.h>
#include <sys/stat.h>

#include "store/store.h"
#include "support/clickhouse.h"
#include "support/pyroscope.h"
#include "support/test.h"
#include "support/windows.h"

#define STORE scratch_path("store")
#define RECORD_ARGS(target) "record", "-p", (target)->pid_text, "--sampler", "bpf", "--store", STORE
#define DAY (1440 * MINUTE)

static struct process *start_target(void)
{
    require_bpf();
    return START_TARGET(python_default(), "store_target.py", "--password=hunter2");
}

static void record_one_window(const struct process *target, const char *option, const char *value)
{
    /* Counting idle time too, there are samples however busy the machine is. */
    assert_status(RUN_PYBPF(RECORD_ARGS(target), "--idle", "-d", "0.3", option, value), 0);
}

static void wait_for_windows(struct process *pybpf, size_t count)
{
    wait_until(window_count(STORE) >= count || !process_is_alive(pybpf));
    cr_assert(process_is_alive(pybpf), "%s", pybpf->err);
}

static struct profile_info read_info(const char *path, uint64_t *ticks)
{
    struct error err;
    AUTO(input_deinit) struct input input = {0};
    AUTO_FCLOSE FILE *file = fopen(path, "r");
    cr_assert(input_read(&input, fileno(file), &err), "%s", err.cause);
    *ticks += profile_ticks(input.profile);
    return *profile_info(input.profile);
}

static mode_t permissions(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0);
    return status.st_mode & 0777;
}

Test(store, a_window_is_private_pprof_without_arguments)
{
    struct process *target = start_target();
    umask(0);
    struct process *pybpf = RUN_PYBPF(RECORD_ARGS(target), "--idle", "-d", "0.5", "-q", "-s", "-t",
                                      "--label", "region=north");
    assert_status(pybpf, 0);
    assert_text(textf("%s%s", pybpf->out, pybpf->err), "");
    cr_assert_eq(window_count(STORE), 1);
    const char *window = window_paths(STORE)[0];
    cr_assert(permissions(STORE) == 0700 && permissions(window) == 0600);

    const char *decoded = pprof_raw(window);
    for (const char *const *part =
             ARGS("pybpf.store_version=1", "pybpf.rate=100", "pybpf.mode=wall", "pybpf.sampler=bpf",
                  "region:[north]", "tid:[", " burn ");
         *part; part++)
        assert_contains(decoded, *part);
    assert_text(RUN("zgrep", "-ac", "hunter2", window)->out, "0\n");

    const char *ident = strstr(decoded, "thread_ident:[");
    cr_assert(ident, "%s", decoded);
    const char *label = textf("thread_ident=%lu", strtoul(strchr(ident, '[') + 1, NULL, 10));
    assert_contains(REPORT(STORE, "--group-by", "thread_ident", "--where", label),
                    textf("%s;", label));
}

Test(store, every_leaves_no_gap_and_a_signal_keeps_the_last_window)
{
    struct process *target = start_target();
    struct process *pybpf = START_PYBPF(RECORD_ARGS(target), "--idle", "--every", "0.4");
    wait_for_windows(pybpf, 3);
    assert_status(process_stop(pybpf, SIGTERM), 0);

    uint64_t ticks = 0, end = 0;
    for (const char **path = window_paths(STORE); *path; path++) {
        struct profile_info info = read_info(*path, &ticks);
        if (end)
            assert_between((double)info.start_unix - (double)end, -1e6, 1e6);
        end = info.start_unix + info.duration;
    }
    cr_assert_gt(ticks, 0);
    cr_assert_eq(ticks, (uint64_t)summary_parse(pybpf->err).kept);
}

Test(store, an_overlapping_run_steps_aside_and_a_killed_one_leaves_no_harm)
{
    struct process *target = start_target();
    struct process *first = START_PYBPF(RECORD_ARGS(target), "--every", "0.1");
    wait_for_windows(first, 2);
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "-d", "1h"), 0, "steps aside");
    assert_text(RUN_PYBPF(RECORD_ARGS(target), "-d", "1h", "-q")->err, "");
    process_stop(first, SIGKILL);

    const char *partial = scratch_write("store/.pybpf-partial", "\x1f\x8b half a window");
    assert_text(RUN_PYBPF("report", STORE)->err, "");
    size_t count = window_count(STORE);
    record_one_window(target, "--keep", "7d");
    cr_assert(window_count(STORE) == count + 1 && !file_exists(partial));
}

Test(store, idle_windows_are_kept_once_there_are_samples)
{
    struct process *sleeper =
        START(python_default()->path, "-c", "print('ready', flush=True); input()");
    process_wait_for(sleeper, "ready");
    wait_until(strstr(file_read(textf("/proc/%d/status", sleeper->pid), NULL), "State:\tS"));
    assert_status(RUN_PYBPF(RECORD_ARGS(sleeper), "-d", "0.1"), 0);
    cr_assert_eq(window_count(STORE), 0);
    ADD_WINDOW(STORE, SOME_HOUR, "f 1", .length = SECOND);
    assert_status(RUN_PYBPF(RECORD_ARGS(sleeper), "-d", "0.1"), 0);
    cr_assert_eq(window_count(STORE), 2);
    assert_lacks(RUN_PYBPF("report", STORE)->out, "in 1.00s");
}

Test(store, retention_deletes_only_our_own_files)
{
    struct process *target = start_target();
    ADD_WINDOW(STORE, clock_unix() - 8 * DAY, "expired 1");
    ADD_WINDOW(STORE, clock_unix() - 6 * DAY, "kept 1");
    ADD_WINDOW(scratch_path("elsewhere"), SOME_HOUR - 9999 * DAY, "linked 1");
    const char *outside = window_paths(scratch_path("elsewhere"))[0];
    const char *link = textf("%s/%s", STORE, text_base_name(outside));
    const char *expired = window_paths(STORE)[0], *kept = window_paths(STORE)[1];
    const char *backup = textf("%s.bak", expired), *notes = scratch_write("store/old.pb.gz", "x");
    file_write(backup, "x", 1);
    cr_assert(symlink(outside, link) == 0 && symlink("../elsewhere", textf("%s/sub", STORE)) == 0);

    record_one_window(target, "--keep", "7d");
    cr_assert(!file_exists(expired) && file_exists(kept));
    record_one_window(target, "--max-size", "1B");
    cr_assert_eq(window_count(STORE), 2, "the link and the newest window");
    cr_assert(file_exists(link) && file_exists(outside) && file_exists(backup) &&
              file_exists(notes));
}

/* Runs `script` with a disk of 64 KiB at $store, which `fill` fills and which holds an old window.
 * `record` is pybpf's, into that store. */
static struct process *start_on_small_disk(const char *script)
{
    const char *setup =
        "store=$1 pid=$3; export TMPDIR=$4; mkdir $store $TMPDIR; "
        "mount -t tmpfs -o size=64k small $store; cp $2/* $store; "
        "fill() { cat /dev/zero >>$store/filler 2>&-; }; record=\"$0 record -q --store $store\"; ";
    ADD_WINDOW(scratch_path("seed"), SOME_HOUR, "older 1");
    return START("unshare", "--mount", "sh", "-c", textf("%s%s", setup, script), pybpf_path(),
                 STORE, scratch_path("seed"), start_target()->pid_text, scratch_path("elsewhere"));
}

Test(store, a_full_disk_is_refused_before_the_job_runs)
{
    struct process *shell = process_wait(
        start_on_small_disk("fill; $record -- echo ran; echo $?; $0 report -f raw $store"));
    assert_refused(shell, 0, "No space left on device");
    assert_text(shell->out, "1\nolder 1\n");
}

Test(store, pruning_heals_a_full_disk)
{
    struct process *shell = process_wait(start_on_small_disk(
        "fill; $record -p $pid -i -d 0.3 --keep 1d && $0 report -f raw $store"));
    assert_status(shell, 0);
    assert_contains(shell->out, "burn");
    assert_lacks(shell->out, "older");
}

#define FILLING_JOB                                                                                \
    "$record -i %s -- %s -c \"import os, time; time.sleep(0.2); "                                  \
    "os.system('cat /dev/zero >$store/filler 2>&-')\""

Test(store, a_disk_that_fills_later_is_pruned_for_the_window)
{
    struct process *shell = process_wait(start_on_small_disk(
        textf(FILLING_JOB " && $0 report -f raw $store", "--keep 1d", python_default()->path)));
    assert_status(shell, 0);
    assert_contains(shell->out, "<module>");
}

Test(store, a_full_disk_does_not_stop_the_push_that_would_free_it)
{
    scratch_write("any_age", "");
    const char *flags = textf("--keep 1d --push %s", pyroscope_start(NULL, NULL).url);
    assert_status(
        process_wait(start_on_small_disk(textf(FILLING_JOB, flags, python_default()->path))), 1);
    assert_text(pyroscope_received(), "older 1\n");
}

Test(store, a_window_that_finds_no_room_is_saved_elsewhere_within_a_bound)
{
    const char *job = textf(FILLING_JOB, "", python_default()->path);
    struct process *shell = process_wait(start_on_small_disk(
        textf("%s; echo $?; $0 report -f raw $TMPDIR/*; truncate -s 16M $TMPDIR/*; "
              "rm $store/filler; %s",
              job, job)));
    const char *elsewhere = scratch_path("elsewhere");
    assert_status(shell, 1);
    cr_assert(text_starts_with(shell->out, "1\n") && strstr(shell->out, "<module>"));
    cr_assert_eq(window_count(elsewhere), 1);
    assert_contains(shell->err, textf("saved as %s", window_paths(elsewhere)[0]));
    assert_contains(shell->err, "lost 1 window, as 16 MiB");
}

Test(store, windows_wait_for_a_full_disk)
{
    struct process *shell = start_on_small_disk(
        "${record% -q*} --store $store -v -p $pid -i --every 0.1 & read _; fill; read _; "
        "rm $store/filler; mount -o remount,size=16m $store; kill $!; wait $! && cp -r $store "
        "$TMPDIR");
    process_wait_for(shell, "stored ");
    process_send(shell, "\n");
    process_wait_for(shell, "2 windows wait in memory");
    assert_status(process_wait(shell), 0);
    uint64_t ticks = 0;
    for (const char **path = window_paths(scratch_path("elsewhere/store")) + 1; *path; path++)
        read_info(*path, &ticks);
    cr_assert_gt(ticks, 0);
    cr_assert_eq(ticks, (uint64_t)summary_parse(shell->err).kept);
}

Test(store, a_store_that_is_renamed_removed_or_replaced_is_written_again)
{
    struct process *target = start_target();
    struct process *pybpf = START_PYBPF(RECORD_ARGS(target), "--idle", "--every", "0.1");
    wait_for_windows(pybpf, 2);
    cr_assert_eq(rename(STORE, scratch_path("renamed")), 0);
    wait_for_windows(pybpf, 2);
    wait_until(RUN("rm", "-r", STORE)->status == 0); /* a new window can come between */
    wait_for_windows(pybpf, 2);
    mkdir(scratch_path("new"), 0700);
    cr_assert_eq(renameat2(AT_FDCWD, scratch_path("new"), AT_FDCWD, STORE, RENAME_EXCHANGE), 0);
    wait_for_windows(pybpf, 2);
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "-d", "1"), 1, "another pybpf");
    assert_status(process_stop(pybpf, SIGTERM), 0);
}

Test(store, no_time_counts_twice_in_a_store_that_was_replaced)
{
    struct process *target = start_target();
    setenv("TMPDIR", scratch_folder(), true);
    struct process *first = START_PYBPF(RECORD_ARGS(target), "--idle", "--every", "1h", "-v");
    process_wait_for(first, "runs Python");
    cr_assert_eq(rename(STORE, scratch_path("moved")), 0);
    record_one_window(target, "--keep", "1d");
    assert_status(process_stop(first, SIGTERM), 1);
    assert_contains(first->err, "has recorded the same time");
    cr_assert(window_count(STORE) == 1 && window_count(scratch_folder()) == 1);
}

Test(store, a_second_run_that_differs_fails)
{
    struct process *target = start_target(), *other = start_target();
    const char *const *line = ARGS(pybpf_path(), RECORD_ARGS(target), "-q", "-i", "--every", "0.1",
                                   "-d", "1h", "--label", "token=a");
    struct process *first = process_start(line, NULL);
    wait_for_windows(first, 1);
    assert_status(process_wait(process_start(line, NULL)), 0);
    const char *const *const differences[] = {
        ARGS("-p", other->pid_text),
        ARGS("--label", "run=2"),
        ARGS("-r", "50"),
        ARGS("--push", "pyroscope+http://127.0.0.1:1"),
    };
    for (size_t i = 0; i < COUNT_OF(differences); i++)
        assert_refused(process_wait(process_start(words_join(line, differences[i]), NULL)), 1,
                       "recording something else");
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "-q", "-i", "-d", "2h", "--label", "token=a"), 1,
                   "recording something else");
    assert_refused(RUN_PYBPF("record", "--store", STORE, "-q", "--", "true"), 1, "another pybpf");
    assert_text(
        RUN("cat", scratch_path("store/.pybpf-lock"), scratch_path("store/.pybpf-run"))->out, "");
}

Test(store, a_duplicate_does_not_step_aside_for_a_stuck_run_or_another_tenant)
{
    const char *const *line = ARGS(pybpf_path(), RECORD_ARGS(start_target()), "-v", "-d", "1h",
                                   "--push", "pyroscope+http://127.0.0.1:1");
    process_wait_for(process_start(line, NULL), "runs Python");
    assert_status(process_wait(process_start(line, NULL)), 0);
    assert_status(RUN("touch", "-d", "1 minute ago", scratch_path("store/.pybpf-run")), 0);
    assert_refused(process_wait(process_start(line, NULL)), 1, "is overdue");
    setenv("PYBPF_TENANT", "other", true);
    assert_refused(process_wait(process_start(line, NULL)), 1, "recording something else");
}

Test(store, misuse_is_refused_before_recording)
{
    const char *pid = start_target()->pid_text;
    assert_refused(RUN_PYBPF("record", "-p", pid, "--keep", "7d"), 2, "add --store DIR");
    assert_refused(RUN_PYBPF("record", "-p", pid, "--store", STORE, "-o", "x"), 2, "-o and -f");
    assert_refused(RUN_PYBPF("record", "-p", pid, "--store", STORE, "--push", "x"), 2, "scheme");
    assert_refused(RUN_PYBPF("record", "-p", pid, "--store", STORE, "--label", "mode=canary"), 2,
                   "sets 'mode' itself");
    assert_refused(RUN_PYBPF("record", "-p", pid, "--store", scratch_write("file", "")), 1,
                   "Not a directory");
    mkdir(STORE, 0700);
    cr_assert_eq(symlink(scratch_path("victim"), scratch_path("store/.pybpf-lock")), 0);
    assert_refused(RUN_PYBPF("record", "-p", pid, "--store", STORE), 1, "cannot lock");
    cr_assert_not(file_exists(scratch_path("victim")));
}

Test(store, a_slip_in_retention_deletes_nothing)
{
    struct process *target = start_target();
    ADD_WINDOW(STORE, SOME_HOUR, "main 1");
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "--keep", "365"), 2, "has no unit");
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "--max-size", "500"), 2, "has no unit");
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "--max-size", "0G"), 2, "more than 0");
    assert_refused(RUN_PYBPF(RECORD_ARGS(target), "--keep", "1m"), 2, "as soon as it is written");
    cr_assert_eq(window_count(STORE), 1);
}

Test(store, a_hanging_server_does_not_delay_sampling)
{
    struct process *target = start_target();
    struct pyroscope server = pyroscope_start(NULL, NULL);
    scratch_write("plan", "hang");
    struct process *pybpf =
        START_PYBPF(RECORD_ARGS(target), "--every", "0.2", "--push", server.url, "--timeout", "1h");
    process_wait_for(server.process, "hanging");
    wait_for_windows(pybpf, window_count(STORE) + 3);
    assert_status(process_stop(pybpf, SIGTERM), 0);
}

Test(store, record_pushes_every_window_and_the_backlog)
{
    struct process *target = start_target();
    struct clickhouse server = clickhouse_start(0);
    const char *url = clickhouse_url(server, "profiles");
    process_stop(server.process, SIGKILL);
    struct process *away = RUN_PYBPF(RECORD_ARGS(target), "-i", "-d", "0.3", "-q", "--push", url);
    assert_status(away, 0);
    assert_text(away->err, "");

    clickhouse_start(0);
    assert_status(RUN_PYBPF(RECORD_ARGS(target), "-i", "-d", "1", "--every", "0.3", "--push", url),
                  0);
    assert_contains(REPORT(url), "burn (");
    assert_text(REPORT(url, "--group-by", "pid"), REPORT(STORE, "--group-by", "pid"));
}

/* The line in scripts/pybpf.cron, for a shorter time and in another directory. */
static void run_cron_line(void)
{
    const char *file = PROJECT_ROOT "/scripts/pybpf.cron";
    const char *script = "PATH=${0%/*}:$PATH; eval \"$(sed -n \"s/^[* ]*root //; s/-d 55/-d 2/; "
                         "s|/var/lib/pybpf|$2|p\" $1)\"";
    struct process *cron = RUN("sh", "-c", script, pybpf_path(), file, STORE);
    assert_status(cron, 0);
    assert_text(textf("%s%s", cron->out, cron->err), "");
}

Test(store, the_cron_line_is_the_whole_deployment)
{
    require_bpf();
    pid_namespace_enter();
    run_cron_line();
    cr_assert(file_exists(STORE) && window_count(STORE) == 0);

    start_target();
    run_cron_line();
    cr_assert_eq(window_count(STORE), 1);
    assert_contains(pprof_raw(window_paths(STORE)[0]), "pybpf.sampler=bpf");
    assert_contains(REPORT(STORE, "--since", "1h", "--group-by", "python"), "python=3.");
    assert_text(RUN("zgrep", "-ac", "hunter2", window_paths(STORE)[0])->out, "0\n");
}
