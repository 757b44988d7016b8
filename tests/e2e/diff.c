/* `pybpf diff`. */
#include <jansson.h>

#include "support/test.h"
#include "support/windows.h"

#define BEFORE                                                                                     \
    "main (/srv/1.0/app.py:5);parse (/srv/1.0/app.py:10) 1000\n"                                   \
    "main (/srv/1.0/app.py:6);render (/srv/1.0/app.py:20) 2000\n"                                  \
    "main (/srv/1.0/app.py:7);log (/srv/1.0/app.py:30) 1000\n"
#define AFTER                                                                                      \
    "main (/srv/1.1/app.py:8);parse (/srv/1.1/app.py:13) 2000\n"                                   \
    "main (/srv/1.1/app.py:9);render (/srv/1.1/app.py:23) 2040\n"                                  \
    "main (/srv/1.1/app.py:10);log (/srv/1.1/app.py:33) 460\n"
#define DIFF(...)                                                                                  \
    RUN_PYBPF("diff", scratch_write("before", BEFORE), scratch_write("after", AFTER), __VA_ARGS__)

Test(diff, shows_time_and_share_of_what_changed)
{
    struct process *pybpf = DIFF("--rate", "100");
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "In all: 40.00s -> 45.00s (+12.5%)");
    assert_contains(
        pybpf->out,
        "  +25.0%  +100.0%    10.00s    20.00s   25.0%   44.4%  parse (/srv/1.1/app.py)\n"
        "  -13.5%   -54.0%    10.00s     4.60s   25.0%   10.2%  log (/srv/1.1/app.py)\n");
    assert_contains(pybpf->out, "100.0%  main (/srv/1.1/app.py)\n");
    assert_lacks(pybpf->out, "render");
}

Test(diff, json)
{
    json_auto_t *root = json_loads(DIFF("--json")->out, 0, NULL);
    const char *function;
    int before, after;
    double change;
    cr_assert_eq(json_unpack(root, "{s:[{s:s, s:{s:{s:i, s:n}, s:{s:i}, s:F}}]}", "functions",
                             "function", &function, "own", "before", "samples", &before, "seconds",
                             "after", "samples", &after, "change", &change),
                 0);
    assert_text(function, "parse (/srv/1.1/app.py)");
    cr_assert(before == 1000 && after == 2000 && change == 25);
}

Test(diff, flame_graph)
{
    const char *path = scratch_path("diff.svg");
    assert_status(DIFF("-o", path), 0);
    assert_status(RUN(require_tool("xmllint"), "--noout", path), 0);
    assert_contains(file_read(path, NULL),
                    "parse (/srv/1.1/app.py) (1,000 → 2,000 samples, +100.0%)");
    assert_contains(file_read(path, NULL), "(2,000 → 2,040 samples, +2.0%, within noise)");
    assert_lacks(file_read(path, NULL), "/srv/1.0/");
}

Test(diff, fail_above_is_a_gate)
{
    assert_refused(DIFF("--fail-above", "20"), 3, "parse (/srv/1.1/app.py) grew by 25.0%");
    assert_status(DIFF("--fail-above", "25%"), 0);
    assert_status(DIFF("--fail-above", "20", "--by-share"), 0);
    assert_status(DIFF("--fail-above", "19", "--by-share"), 3);
    assert_refused(DIFF("--fail-above", "lots"), 2, "not a percentage");

    struct process *noise = RUN_PYBPF("diff", scratch_write("a", "f 20\ng 30\n"),
                                      scratch_write("b", "f 31\ng 24\nh 2\n"), "--fail-above", "0");
    assert_status(noise, 4);
    assert_contains(noise->out, "No function changed");
}

Test(diff, two_periods_of_one_store_need_not_be_equally_long)
{
    const char *store = scratch_path("store");
    for (int i = 0; i < 3; i++)
        ADD_WINDOW(store, SOME_HOUR + i * MINUTE, "steady 1000\nslower 1000", ARGS("release=1"),
                   .extent = {.kind = EXTENT_SLICE});
    ADD_WINDOW(store, SOME_HOUR + 3 * MINUTE, "steady 1000\nslower 2000", ARGS("release=2"),
               .extent = {.kind = EXTENT_SLICE});
    const char *by_time = RUN_PYBPF("diff", store, store, "--before-since", "2026-03-14T15:00Z",
                                    "--since", "2026-03-14T15:03Z")
                              ->out;
    assert_contains(by_time, "+50.0%  +100.0%    10.00s    20.00s   50.0%   66.7%  slower\n");
    assert_lacks(by_time, "steady");
    assert_text(
        RUN_PYBPF("diff", store, store, "--before-where", "release=1", "--where", "release=2")->out,
        by_time);
}

Test(diff, refuses_what_cannot_be_compared)
{
    const char *cpu = scratch_path("cpu"), *wall = scratch_path("wall");
    ADD_WINDOW(cpu, SOME_HOUR, "f 1");
    ADD_WINDOW(wall, SOME_HOUR, "f 1", .mode = PROFILE_WALL);
    assert_refused(RUN_PYBPF("diff", cpu, wall), 1, "cpu time cannot be compared with wall time");
    assert_refused(RUN_PYBPF("diff", cpu, scratch_write("empty", "")), 1, "after: ");
    assert_refused(RUN_PYBPF("diff", cpu), 2, "two sources");
}

Test(diff, names_stay_text)
{
    const char *before = scratch_write("a", "f 1\n");
    const char *after = scratch_write("b", "\033[2J\"</svg> 900\n");
    assert_contains(RUN_PYBPF("diff", before, after)->out, "\\x1b[2J");
    json_auto_t *root = json_loads(RUN_PYBPF("diff", before, after, "--json")->out, 0, NULL);
    cr_assert_eq(json_array_size(json_object_get(root, "functions")), 1);
}
