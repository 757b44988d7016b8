/* Text tables, and the options that choose what a profile shows. */
#include "support/test.h"
#include "support/tmux.h"
#include "support/windows.h"

#define STACKS                                                                                     \
    "main (app.py:3);load (app.py:7);loads (json/__init__.py:9);scan (_json.so) 50\n"              \
    "main (app.py:3);load (app.py:8);inflate (libz.so.1);crc (libz.so.1) 20\n"                     \
    "main (app.py:4);save (app.py:12);deflate (libz.so.1) 20\n"                                    \
    "main (app.py:4);save (app.py:13);wait (threading.py:5);[lock] 10\n"
#define TABLE(...) RUN_PYBPF("report", scratch_write("stacks", STACKS), __VA_ARGS__)

/* As "OWN TOTAL LABEL|", in samples. */
static const char *rows_of(const struct process *pybpf)
{
    assert_status(pybpf, 0);
    const char *rows = "";
    for (const char *line = strstr(pybpf->out, "%Own"); *(line = strchr(line, '\n') + 1);) {
        char own[16], total[16], label[200];
        if (sscanf(line, "%*f%% %*f%% %15s %15s %199[^\n]", own, total, label) == 3)
            rows = textf("%s%s %s %s|", rows, own, total, label);
    }
    return rows;
}

static double own_seconds(const char *table, const char *label)
{
    const char *line = strstr(table, textf("s  %s", label));
    cr_assert(line, "no %s in:\n%s", label, table);
    while (line[-1] != '\n')
        line--;
    return strtod(line + strlen("100.00% 100.00%"), NULL);
}

static void assert_fits(const char *screen, size_t columns)
{
    for (const char *line = screen; *line; line += strcspn(line, "\n") + 1)
        cr_assert_leq(strcspn(line, "\n"), columns, "%s", screen);
}

Test(tables, are_sorted_limited_and_summed_as_asked)
{
    assert_text(rows_of(TABLE("--own")), "70 70 load (app.py)|20 30 save (app.py)|"
                                         "10 10 [lock] in save (app.py)|0 100 main (app.py)|"
                                         "0 10 [lock]|");
    struct process *limited = TABLE("--sort", "total", "--limit", "2");
    assert_text(rows_of(limited), "0 100 main (app.py)|0 70 load (app.py)|");
    assert_contains(limited->out, "  and 9 more");
    assert_text(rows_of(TABLE("--own", "--by", "line", "--limit", "1")), "50 50 load (app.py:7)|");
    assert_text(rows_of(TABLE("--by", "library", "--limit", "3")),
                "50 50 _json.so|40 40 libz.so.1|10 10 [lock] in app|");
}

Test(tables, imports_have_their_own_and_their_total_time)
{
    const char *path =
        scratch_write("imports", "f (a.py);[import a];<module> (a/x.py) 5\n"
                                 "f (a.py);[import a] 1\n"
                                 "f (a.py);[import a];<module> (a/x.py);[import b] 8\n"
                                 "f (a.py) 2\n");
    assert_text(rows_of(RUN_PYBPF("report", path, "--by", "import", "--sort", "total")),
                "6 14 [import a]|8 8 [import b]|2 2 [outside imports]|");
}

Test(tables, focus_and_ignore_see_the_frames_that_own_hides)
{
    struct process *pybpf = TABLE("--own", "--focus", "libz", "--ignore", "^save$");
    assert_text(rows_of(pybpf), "20 20 load (app.py)|0 20 main (app.py)|");
    assert_contains(pybpf->out, "20 of 100 samples chosen; own code: app\n");
    assert_text(TABLE("--focus", "app.py:12", "--focus", "^crc", "--own", "-f", "raw")->out,
                "main (app.py:3);load (app.py:8) 20\nmain (app.py:4);save (app.py:12) 20\n");
    assert_status(TABLE("--own", "-o", scratch_path("own.html")), 0);
}

Test(tables, what_cannot_work_is_refused)
{
    assert_refused(TABLE("--focus", "absent"), 1, "no sample is left by --focus");
    assert_refused(TABLE("--ignore", "("), 2, "is not a pattern");
    assert_refused(TABLE("--limit", "0"), 2, "or all");
    assert_refused(TABLE("--sort", "name"), 2, "own or total");
    assert_refused(TABLE("--limit", "3", "-f", "raw"), 2, "-f text");
    assert_refused(TABLE("--own", "--by", "library"), 2, "keep one");
    assert_refused(RUN_PYBPF("record", "--own", "--store", scratch_path("store"), "true"), 2,
                   "pybpf report");
}

Test(tables, diff_names_the_own_function_and_keeps_the_largest_changes)
{
    const char *before = scratch_write("before", "f (a.py);loads (json/d.py) 1000\n"
                                                 "g (a.py);loads (json/d.py) 3000\n");
    const char *after = scratch_write("after", "f (a.py);loads (json/d.py) 2000\n"
                                               "g (a.py);loads (json/d.py) 1000\n");
    struct process *gate = RUN_PYBPF("diff", before, after, "--own", "--fail-above", "5");
    assert_status(gate, 3);
    assert_contains(gate->err, "f (a.py)");
    assert_lacks(gate->out, "json");
    const char *limited = RUN_PYBPF("diff", before, after, "--own", "--limit", "1")->out;
    assert_contains(limited, "g (a.py)\n  and 1 more");
    assert_contains(RUN_PYBPF("diff", before, after, "--ignore", "^g ")->out, "1,000 -> 2,000");
    const char *totals = RUN_PYBPF("diff", before, after, "--sort", "total")->out;
    cr_assert_lt(strstr(totals, "f (a.py)"), strstr(totals, "loads ("));
}

Test(tables, runs_that_focus_leaves_empty_count_in_the_spread)
{
    struct process *gate =
        RUN_SCRIPT("mkdir before after; for run in 1 2 3 4; do echo 'main (a.py) 500' "
                   ">before/$run.folded; done\n"
                   "echo 'f (a.py) 1000' | tee -a before/1.folded >>before/2.folded\n"
                   "echo 'f (a.py) 1000' >after/1.folded\n"
                   "pybpf diff before after --per run --focus '^f$' --fail-above 5");
    assert_status(gate, 4);
}

Test(tables, fit_a_terminal_and_stay_whole_in_a_pipe)
{
    const char *name = "", *stacks = "";
    for (int i = 0; i < 100; i++)
        name = textf("%spolars::Map", name);
    for (int i = 0; i < 100; i++)
        stacks = textf("%smain (app.py);%s::f%d (_polars.so) %d\n", stacks, name, i, 100 + i);
    const char *whole = RUN_PYBPF("report", scratch_write("wide", stacks))->out;
    cr_assert_eq(count_occurrences(whole, name), 100);
    tmux_start("sh -c 'pybpf report wide; read line'", 80, 24);
    screen_wait_for("^14,950 samples(.*\n)+.*Mappolars::Mappolars::Map::f99\n(.*\n)+  and 82 more");
    assert_fits(tmux(ARGS("capture-pane", "-p", "-J")), 80);
}

/* The job is run from where it lies, and as an installed module. */
Test(tables, own_time_agrees_with_the_programs_clock_in_every_file)
{
    require_bpf();
    const char *const ways[] = {target_path("own_code/job.py"), "-m job"};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct process *run = RUN_SCRIPT(
            "mkdir -p site-packages && cp %s site-packages && PYTHONPATH=$PWD/site-packages "
            "pybpf record -r 2000 -o p.pb.gz $PY %s && pybpf report p.pb.gz -o p.folded",
            ways[0], ways[i]);
        assert_status(run, 0);
        assert_lacks(run->err, "%Own");
        for (const char *const *file = ARGS("p.pb.gz", "p.folded"); *file; file++) {
            const char *table =
                RUN_PYBPF("report", scratch_path(*file), "--own", "-r", "2000")->out;
            assert_lacks(table, "fractions.py");
            assert_between(own_seconds(table, "dear (") / number_after(run->out, "dear took"), 0.8,
                           1.2);
        }
    }
}

Test(tables, record_ends_with_own_code_on_a_terminal)
{
    require_bpf();
    tmux_start(textf("sh -c 'pybpf record --states --limit 14 -r 1000 -o p.svg %s %s; echo "
                     "status=$?; read x'",
                     python_default()->path, target_path("own_code/job.py")),
               80, 60);
    const char *screen = screen_wait_for("status=0");
    assert_contains(screen, "Without idle threads");
    assert_lacks(screen, "[lock] in helper");
    screen_wait_for("Your functions.*\n(.+\n)*.*s  \\[lock\\] in pause \\(job.py\\)");
    screen_wait_for("Your lines\n(.+\n)*.*s  dear \\(job.py:14\\)");
    screen_wait_for("by library\n(.+\n)*.*s  fractions");
}
