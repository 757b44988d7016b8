/* `pybpf report` counts a sample once, by however many ways it is reached. */
#include <sys/stat.h>

#include "support/test.h"
#include "support/windows.h"

#define ALL "a 1\nb 20\nc 300\n"

/* A folder of three plain pprof files, and the store that they were copied from. */
static const char *make_runs(void)
{
    const char *store = scratch_path("store"), *runs = scratch_path("runs");
    ADD_WINDOW(store, SOME_HOUR, "a 1", ARGS("host=a"));
    ADD_WINDOW(store, SOME_HOUR + MINUTE, "b 20", ARGS("host=b"));
    ADD_WINDOW(store, SOME_HOUR + 2 * MINUTE, "c 300", ARGS("host=b"));
    mkdir(runs, 0700);
    for (int i = 0; i < 3; i++)
        assert_status(RUN("cp", window_paths(store)[i], textf("%s/%c.pb.gz", runs, "anz"[i])), 0);
    return runs;
}

#define MERGE(name, ...)                                                                           \
    ({                                                                                             \
        assert_status(RUN_PYBPF("report", "-o", scratch_path(name), __VA_ARGS__), 0);              \
        scratch_path(name);                                                                        \
    })

Test(report_once, files_and_their_copies)
{
    const char *runs = make_runs(), *store = scratch_path("store");
    assert_text(REPORT(runs, scratch_path("runs/a.pb.gz"), runs), ALL);
    assert_text(REPORT(runs, store), ALL);
    assert_text(REPORT(store, runs), ALL);

    const char *one = scratch_write("one.folded", "f 1\n"), *link = scratch_path("link.folded");
    cr_assert_eq(symlink(one, link), 0);
    assert_text(REPORT(one, link, one), "f 1\n");
    assert_text(REPORT(one, scratch_write("another_run.folded", "f 1\n")), "f 2\n");
}

Test(report_once, merged_files_beside_their_sources)
{
    const char *runs = make_runs(), *a = scratch_path("runs/a.pb.gz"),
               *n = scratch_path("runs/n.pb.gz");
    const char *first = MERGE("first.pb.gz", a, n), *all = MERGE("runs/merged.pb.gz", runs);
    assert_text(REPORT(runs), ALL);
    assert_text(REPORT(MERGE("runs/merged.pb.gz", runs)), ALL);
    assert_text(REPORT(first, all, first), ALL);
    assert_text(REPORT(first, scratch_path("runs/z.pb.gz")), ALL);
    assert_text(REPORT(runs, "--until", "2026-03-14T15:01Z"), "a 1\n");
    assert_refused(RUN_PYBPF("report", all, a), 1,
                   "holds some samples that another source holds too");
}

Test(report_once, a_folder_of_folded_files_may_move)
{
    const char *stacks = "a 1\nb 1\nc 1\nd 1\ne 1\nf 1\ng 1\nh 1\n";
    mkdir(scratch_path("here"), 0700);
    scratch_write("here/run.folded", stacks);
    MERGE("here/all.pb.gz", scratch_path("here"));
    cr_assert_eq(rename(scratch_path("here"), scratch_path("there")), 0);
    assert_text(REPORT(scratch_path("there")), stacks);
}

Test(report_once, selections_from_one_recording)
{
    const char *store = scratch_path("store");
    ADD_WINDOW(store, SOME_HOUR, "f 1", ARGS("host=a"));
    ADD_WINDOW(store, SOME_HOUR, "g 2", ARGS("host=b"));
    const char *both = MERGE("both.pb.gz", store);
    const char *a = MERGE("a.pb.gz", both, "--where", "host=a"),
               *b = MERGE("b.pb.gz", both, "--where", "host=b");
    assert_text(REPORT(a, b), "f 1\ng 2\n");
    assert_text(REPORT(a, store), "f 1\ng 2\n");
    const char *grouped = MERGE("grouped.pb.gz", both, "--where", "host=a", "--group-by", "host");
    assert_refused(RUN_PYBPF("report", a, grouped), 1, "holds some samples");
}

Test(report_once, a_folded_sum_is_not_put_among_its_sources)
{
    const char *runs = make_runs(), *sum = scratch_path("runs/sum.folded");
    assert_refused(RUN_PYBPF("report", runs, "-o", sum), 1, "count them twice");
    cr_assert(!file_exists(sum));
    MERGE("runs/sum.svg", runs);
    MERGE("store/sum.folded", scratch_path("store"));
}
