/* `pybpf record --store`. */
#include <sys/stat.h>

#include "fleet/store.h"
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
            assert_between((double)info.start_unix - (double)end, -1e7, 1e7);
        end = info.start_unix + info.duration;
    }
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

Test(store, max_size_keeps_the_newest_that_fit)
{
    for (int i = 0; i < 5; i++) {
        ADD_WINDOW(STORE, SOME_HOUR + i * MINUTE, "main 1");
        cr_assert_eq(truncate(window_paths(STORE)[i], 1000), 0);
    }
    struct error err;
    AUTO(store_close) struct store store;
    cr_assert(store_open(&store, STORE, &err) &&
              store_prune(&store, &(struct retention){.size = 3000}, SOME_HOUR, &err));
    cr_assert_eq(window_count(STORE), 3);
    assert_contains(window_paths(STORE)[0], "T150200.000Z");
}

Test(store, a_full_disk_harms_no_older_window)
{
    struct process *target = start_target();
    ADD_WINDOW(scratch_path("seed"), SOME_HOUR, "older 1");
    const char *script =
        "mkdir $1 && mount -t tmpfs -o size=64k full $1 && cp $2/* $1 && "
        "! cat /dev/zero >$1/filler 2>&- && ! $0 record -p $3 -i -d 0.3 -q --store $1"
        " && ls -A $1 | wc -l && $0 report -f raw $1";
    struct process *shell = RUN("unshare", "--mount", "sh", "-c", script, pybpf_path(), STORE,
                                scratch_path("seed"), target->pid_text);
    assert_refused(shell, 0, "No space left on device");
    assert_text(shell->out, "3\nolder 1\n"); /* beside the filler and the lock */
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
