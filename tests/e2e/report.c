/* `pybpf report` on stores and files. */
#include <sys/stat.h>

#include "support/test.h"
#include "support/windows.h"

/* Two hosts' stores, side by side. */
static const char *make_fleet(void)
{
    const char *a = scratch_path("fleet/a"), *b = scratch_path("fleet/b/var/lib/pybpf");
    ADD_WINDOW(a, SOME_HOUR, "main;parse 10\nmain;render 20", ARGS("host=a", "service=web"));
    ADD_WINDOW(a, SOME_HOUR + MINUTE, "main;parse 100", ARGS("host=a", "service=web"));
    ADD_WINDOW(b, SOME_HOUR + 2 * MINUTE, "main;parse 1000", ARGS("host=b"));
    return scratch_path("fleet");
}

Test(report, merges_stores_and_counts_each_window_once)
{
    const char *fleet = make_fleet();
    assert_text(REPORT(fleet), "main;parse 1110\nmain;render 20\n");
    assert_status(RUN("cp", "-r", scratch_path("fleet/a"), scratch_path("copy")), 0);
    assert_status(RUN_PYBPF("report", fleet, "-o", scratch_path("fleet/a/merged.pb.gz")), 0);
    assert_text(REPORT(fleet, scratch_path("copy")), "main;parse 1110\nmain;render 20\n");

    const char **copies = window_paths(scratch_path("copy"));
    assert_text(REPORT(copies[0], fleet, copies[1]), "main;parse 1110\nmain;render 20\n");

    const char *table = RUN_PYBPF("report", fleet)->out;
    assert_contains(table, "3 windows from 2026-03-14T15:00:00Z to 2026-03-14T15:03:00Z");
    assert_contains(table, "1,130 samples of CPU time");
    assert_contains(table, "9 lost");
    assert_contains(table, "11.10s");
}

Test(report, groups_head_the_table)
{
    assert_contains(RUN_PYBPF("report", make_fleet(), "--group-by", "host")->out,
                    "Function (filename)\n"
                    "  0.00%  88.50%    0.000s     10.00s  host=b\n"
                    "  0.00%  11.50%    0.000s      1.30s  host=a\n");
}

Test(report, selects_by_time_and_label)
{
    const char *fleet = make_fleet();
    assert_text(REPORT(fleet, "--since", "2026-03-14T15:01Z"), "main;parse 1100\n");
    assert_text(REPORT(fleet, "--since", "2026-03-14T15:01Z", "--until", "2026-03-14 16:02+01"),
                "main;parse 100\n");
    assert_text(REPORT(fleet, "--where", "host=b"), "main;parse 1000\n");
    assert_text(REPORT(fleet, "--where", "service="), "main;parse 1000\n");
    assert_text(REPORT(fleet, "--where", "host!=a", "--where", "pid=4242"), "main;parse 1000\n");
    assert_text(REPORT(fleet, "--where", "host=a", "--where", "host=b"), REPORT(fleet));
    assert_text(REPORT(fleet, "--group-by", "service", "--group-by", "host"),
                "service=(none);host=b;main;parse 1000\nservice=web;host=a;main;parse 110\n"
                "service=web;host=a;main;render 20\n");
}

Test(report, says_why_nothing_was_selected)
{
    const char *fleet = make_fleet(), *folded = scratch_write("a.folded", "main 1\n");
    assert_refused(RUN_PYBPF("report", fleet, "--until", "2020-01-01"), 1,
                   "from 2026-03-14T15:00:00Z to 2026-03-14T15:02:00Z");
    assert_refused(RUN_PYBPF("report", fleet, "--where", "host=c"), 1, "--group-by host");
    assert_refused(RUN_PYBPF("report", folded, "--since", "1h"), 1, "does not say when");
    assert_refused(RUN_PYBPF("report", fleet, "--since", "01/02/2026"), 2, "ambiguous");
    assert_refused(RUN_PYBPF("report", fleet, "--since", "1h", "--until", "2h"), 2, "is empty");
    assert_refused(RUN_PYBPF("report", fleet, "--where", "host"), 2, "KEY=VALUE");
    assert_refused(RUN_PYBPF("report", fleet, "-f", "chrometrace"), 2, "each sample's time");
    assert_refused(RUN_PYBPF("report", scratch_path("absent")), 1, "No such file");
    assert_refused(RUN_PYBPF("report"), 2, "nothing to report");
}

Test(report, states_the_time_recorded_and_not_the_span)
{
    const char *store = scratch_path("store"), *merged = scratch_path("merged.pb.gz");
    ADD_WINDOW(store, SOME_HOUR, "f 1", .length = 2 * SECOND);
    ADD_WINDOW(store, SOME_HOUR + 60 * MINUTE, "f 1", .length = 3 * SECOND);
    assert_status(RUN_PYBPF("report", store, "-o", merged), 0);
    assert_contains(RUN_PYBPF("report", store)->out, "2 samples of CPU time in 5.00s");
    assert_contains(RUN_PYBPF("report", merged)->out, "2 samples of CPU time in 5.00s");
}

Test(report, warns_of_a_label_that_no_sample_has)
{
    const char *fleet = make_fleet();
    const char *warning =
        "no sample has the label 'servce'; the labels are host, mode, pid, service\n";
    assert_contains(RUN_PYBPF("report", fleet, "--group-by", "servce")->err, warning);
    assert_contains(RUN_PYBPF("report", fleet, "--where", "servce!=web")->err, warning);
    assert_contains(RUN_PYBPF("report", fleet, "--where", "servce=web")->err, warning);
    assert_text(RUN_PYBPF("report", fleet, "--where", "service=", "--group-by", "mode")->err, "");
}

Test(report, counts_are_not_guessed_to_be_cpu_time)
{
    const char *fleet = make_fleet(), *folded = scratch_write("a.folded", "nap 500\n");
    const char *converted = scratch_path("a.pb.gz");
    assert_status(RUN_PYBPF("report", folded, "-o", converted), 0);
    for (const char *const *counts = ARGS(folded, converted); *counts; counts++) {
        assert_refused(RUN_PYBPF("report", *counts, fleet), 1, "--rate");
        assert_refused(RUN_PYBPF("report", fleet, *counts), 1, "--rate");
        const char *table = RUN_PYBPF("report", fleet, *counts, "--rate", "1000")->out;
        assert_contains(table, "0.500s  nap\n");
        assert_lacks(table, "CPU");
    }
}

Test(report, a_damaged_window_is_named_and_skipped)
{
    const char *fleet = make_fleet(), *damaged = window_paths(scratch_path("fleet/a"))[0];
    cr_assert_eq(truncate(damaged, 100), 0);
    mkfifo(scratch_path("fleet/a/pybpf-20260314T150500.000Z-0000000000000001.pb.gz"), 0600);
    struct process *pybpf = RUN_PYBPF("report", "-f", "raw", fleet);
    assert_text(report_raw(pybpf), "main;parse 1100\n");
    assert_contains(pybpf->err, textf("skipped %s: its gzip data is cut short", damaged));
    assert_contains(pybpf->err, "0000000000000001.pb.gz: cannot open it");
    assert_contains(RUN_PYBPF("report", "-q", fleet)->out, ", 2 unreadable files left out\n");
    assert_refused(RUN_PYBPF("report", damaged), 1, "cut short");
}

Test(report, rates_are_reconciled_and_modes_kept_apart)
{
    const char *store = scratch_path("store");
    ADD_WINDOW(store, SOME_HOUR, "slow 10");
    ADD_WINDOW(store, SOME_HOUR, "fast 100", .rate = 1000);
    assert_text(REPORT(store), "fast 100\nslow 100\n");
    ADD_WINDOW(store, SOME_HOUR + MINUTE, "asleep 5", .mode = PROFILE_WALL);
    assert_refused(RUN_PYBPF("report", store), 1, "--where mode=cpu");
    assert_text(REPORT(store, "--where", "mode=wall"), "asleep 5\n");
}

Test(report, writes_every_aggregate_format)
{
    const char *fleet = make_fleet(), *merged = scratch_path("merged.pb.gz");
    assert_status(RUN_PYBPF("report", fleet, "-o", merged), 0);
    assert_contains(pprof_raw(merged), "host:[b]");
    assert_text(REPORT(merged, "--group-by", "host"), REPORT(fleet, "--group-by", "host"));
    assert_contains(RUN_PYBPF("report", fleet, "-f", "flamegraph")->out, "parse (1,110 samples");
    assert_contains(RUN_PYBPF("report", fleet, "-f", "speedscope")->out, "\"render\"");
}

Test(report, reads_gzip_standard_input_and_folders_of_files)
{
    mkdir(scratch_path("saved"), 0700);
    const char *plain = scratch_write("saved/one.folded", "\xef\xbb\xbf# note\r\n\r\na;b 2\r\n");
    scratch_write("saved/README", "not a profile");
    assert_status(RUN("gzip", "--keep", plain), 0);
    assert_text(REPORT(scratch_path("saved")), "a;b 2\n");
    assert_text(RUN("sh", "-c", "cat $1.gz $1.gz | $0 report -f raw -", pybpf_path(), plain)->out,
                "a;b 4\n");
    assert_lacks(RUN_PYBPF("report", plain)->out, "Time");
    assert_contains(RUN_PYBPF("report", plain, "--rate", "4")->out, "0.500s");
}

Test(report, its_help_offers_only_formats_that_it_writes)
{
    assert_contains(RUN_PYBPF("report", "-h")->out,
                    "(flamegraph, raw, speedscope, pprof, html or text)");
    assert_contains(RUN_PYBPF("top", "-h")->out, "(flamegraph, raw, pprof or text)");
}

Test(report, a_folder_gives_its_profiles_and_not_their_backups)
{
    mkdir(scratch_path("saved"), 0700);
    scratch_write("saved/ONE.FOLDED", "a 1\n");
    scratch_write("saved/two.raw", "b 1\n");
    scratch_write("saved/three.folded", "c 1\n");
    scratch_write("saved/three.folded~", "c 1\n");
    assert_text(REPORT(scratch_path("saved")), "a 1\nb 1\nc 1\n");
}

Test(report, needs_no_privileges)
{
    require_root();
    const char *const *argv =
        ARGS(scratch_copy(pybpf_path()), "report", "-f", "raw", scratch_write("a.txt", "a 1\n"));
    struct process *pybpf = process_start(argv, &(struct process_options){.as_nobody = true});
    assert_text(report_raw(process_wait(pybpf)), "a 1\n");
}

/* pybpf 0.1.0 recorded that store, and every later release must read it. Never write it anew. */
Test(report, opens_a_store_of_format_1)
{
    const char *store = PROJECT_ROOT "/tests/data/store-v1";
    assert_text(REPORT(store, "--group-by", "host", "--group-by", "pid", "--where", "region=north",
                       "--since", "2026-12-25T07:23:38Z"),
                "host=web-1;pid=9;<module> (shop.py:15);checkout (shop.py:11);"
                "Cart.total (shop.py:6) 4\n");
    assert_contains(RUN_PYBPF("report", store)->out,
                    "2 windows from 2026-12-25T07:23:38Z to 2026-12-25T07:23:39Z\n"
                    "4 samples of CPU time in 1.00s at 100 Hz, bpf sampler, none lost\n");
}

Test(report, a_later_store_format_is_named_and_skipped)
{
    const char *store = scratch_path("store");
    ADD_WINDOW(store, SOME_HOUR, "old 1");
    ADD_WINDOW(store, SOME_HOUR + MINUTE, "new 1");
    const char *script = "zcat $0 | LC_ALL=C sed s/store_version=1/store_version=2/ >$1; mv $1 $0";
    assert_status(RUN("sh", "-c", script, window_paths(store)[1], scratch_path("edited")), 0);
    struct process *pybpf = RUN_PYBPF("report", "-f", "raw", store);
    assert_text(report_raw(pybpf), "old 1\n");
    assert_contains(pybpf->err, "store format 2");
}

static void assert_reads_peer(const struct process *peer, const char *file, const char *frame)
{
    cr_assert(file_exists(file), "%s", peer->err);
    const struct folded *folded = folded_parse(REPORT(file));
    cr_assert_gt(folded_count(folded, frame), 0, "%s", folded->text);
}

Test(report, reads_what_py_spy_and_austin_write)
{
    require_root();
    const char *spy = scratch_path("spy.txt"), *austin = scratch_path("austin.txt");
    const char *pid = START_TARGET(python_default(), "store_target.py")->pid_text;
    assert_reads_peer(RUN(require_tool("py-spy"), "record", "-p", pid, "-d", "1", "-f", "raw",
                          "--threads", "--subprocesses", "--idle", "-o", spy),
                      spy, "burn (store_target.py:");
    cr_assert_eq(folded_parse(REPORT(spy))->total, folded_parse(file_read(spy, NULL))->total);
    assert_reads_peer(RUN(require_tool("austin"), "-p", pid, "-x", "1", "-i", "5ms", "-o", austin),
                      austin, textf("burn (%s:", target_path("store_target.py")));
}

Test(report, reads_what_go_writes)
{
    const char *store = scratch_path("store"), *rewritten = scratch_path("go.pb.gz");
    ADD_WINDOW(store, SOME_HOUR, "main (a.py:1);f (b.py:2) 5", ARGS("host=a"));
    const char *window = window_paths(store)[0];
    assert_status(
        RUN(require_tool("go"), "tool", "pprof", "-proto", "-output", rewritten, window, window),
        0);
    assert_text(REPORT(rewritten, "--where", "host=a"), "main (a.py:1);f (b.py:2) 10\n");
}
