/* Incidents in a store: kept, listed and pruned. tests/frameworks/ has them on ClickHouse. */
#include "profile/names.h"
#include "profile/window_ring.h"
#include "support/made_incidents.h"
#include "support/pyroscope.h"
#include "support/test.h"

Test(stored_incidents, are_listed_and_grouped_and_are_no_samples)
{
    const char *store = store_with_incidents();
    const char *hint = RUN_PYBPF("report", store)->err;
    assert_contains(hint, "--incidents");
    assert_text(REPORT(store), "main (a.py:1) 5\nmain (app.py:1) 3\n");
    assert_selects_incidents(store);
    const char *json = LIST(store);
    assert_contains(json, "{\"kind\": \"death\", \"time\": 1773500470.000000, \"pid\": 7, ");
    assert_contains(json, "\"signal\": \"SIGKILL\", \"exit_code\": null, \"oom\": false");
    assert_contains(json, "\"culprit\": true, \"labels\": {\"endpoint\": \"/pay\"}, "
                          "\"stack\": [\"main (app.py:1)\", \"pay (app.py:2)\"]");

    const char *text = report_raw(RUN_PYBPF("report", "--incidents", store));
    assert_contains(text, "In all, 2 deaths and 1 stall\n");
    assert_contains(text, "Labels: host=b\n");
    assert_contains(text, "not counted: 4 stalls");
    assert_lacks(text, "\x1b");

    const char *merged = scratch_path("merged.pb.gz");
    assert_status(RUN_PYBPF("report", store, "-o", merged), 0);
    assert_text(LIST(merged), json);
    assert_text(LIST(merged, store, store), json);
}

Test(stored_incidents, a_list_reads_only_the_windows_that_have_some)
{
    const char *store = store_with_incidents();
    const char **windows = window_paths(store);
    file_write(windows[0], "\1", 1);
    struct process *pybpf = RUN_PYBPF("report", "--incidents", store);
    assert_status(pybpf, 0);
    assert_text(pybpf->err, "");

    file_write(windows[1], "\1", 1);
    pybpf = RUN_PYBPF("report", "--incidents", store, "--where", "host=a", "--until",
                      "2026-03-14T15:01:30Z");
    assert_status(pybpf, 1);
    assert_contains(pybpf->err, textf("skipped %s: it is damaged", windows[1]));
}

Test(stored_incidents, a_storm_is_bounded_and_counted_and_spares_what_is_rare)
{
    const char *store = scratch_path("store");
    const size_t storm = 2 * (size_t)MAX_LOGGED_INCIDENTS;
    struct profile *window = window_create(SOME_HOUR);
    made_death(window, SOME_HOUR, "a");
    made_stall(window, SOME_HOUR, (struct stall){.length = MILLISECOND}, "rare:1");
    for (size_t i = 1; i <= storm; i++)
        made_stall(window, SOME_HOUR + i, (struct stall){.length = i == 1 ? 9 * SECOND : SECOND},
                   "common:1");
    store_and_destroy(store, window);

    struct process *pybpf = RUN_PYBPF("report", "--incidents", "--json", store);
    size_t kept = count_occurrences(pybpf->out, "\"kind\": \"stall\"");
    assert_between(kept, MAX_LOGGED_INCIDENTS / 2.0, MAX_LOGGED_INCIDENTS);
    assert_contains(pybpf->err,
                    textf("not counted: %s stalls", spell_count(storm + 1 - kept).text));
    assert_contains(pybpf->out, "\"kind\": \"death\"");
    assert_contains(pybpf->out, "rare (app.py:1)");
    assert_contains(pybpf->out, "\"seconds\": 9.000000");
}

Test(stored_incidents, compaction_carries_the_latest_and_counts_the_rest)
{
    AUTO(window_ring_deinit) struct window_ring ring;
    window_ring_init(&ring, (struct window_limits){.windows = 10, .bytes = 64 * KIB});
    size_t count = 0;
    for (; !window_ring_is_full(&ring); count++)
        made_stall(ring.open, SOME_HOUR + count, (struct stall){0}, textf("f%zu:1", count));
    window_ring_close(&ring);
    cr_assert(window_ring_make_room(&ring, (struct sink){0}) && !window_ring_is_full(&ring));

    const struct incident_log *log = profile_incidents(ring.open);
    cr_assert_gt(array_length(log->incidents), 1);
    cr_assert_eq(array_length(log->incidents) + log->left_out[INCIDENT_STALL], count);
    size_t number = log->left_out[INCIDENT_STALL];
    array_each(incident, log->incidents) {
        frame_id frame = profile_stack(ring.open, incident->threads[0].stack).frames[0];
        assert_text(profile_string(ring.open, profile_frame(ring.open, frame)->name),
                    textf("f%zu", number++));
    }
}

Test(stored_incidents, an_impossible_one_is_an_error)
{
    struct profile *window = window_create(SOME_HOUR);
    incident_log_add(profile_edit_incidents(window),
                     (struct incident){INCIDENT_STALL, .time_unix = SOME_HOUR});
    store_and_destroy(scratch_path("store"), window);
    assert_refused(RUN_PYBPF("report", "--incidents", window_paths(scratch_path("store"))[0]), 1,
                   "it holds a stall that cannot have happened");
}

Test(stored_incidents, options_that_would_do_nothing_are_refused)
{
    assert_refused(RUN_PYBPF("record", "--stall", "100ms", "--", "true"), 2, "add --store DIR");
    assert_refused(RUN_PYBPF("report", "--incidents", "--where", "kind=stal", "x"), 2, "no such");
    assert_refused(RUN_PYBPF("report", "--json", "x"), 2, "add --incidents");
    assert_refused(RUN_PYBPF("report", "--incidents", "-f", "html", "x"), 2, "marks them");
    assert_refused(RUN_PYBPF("report", "--incidents", "--focus", "a", "x"), 2, "--where");
}

/* The target sleeps until its death ends the recording. */
Test(stored_incidents, a_real_death_is_kept_and_old_ones_are_pruned)
{
    require_bpf();
    const char *store = store_with_incidents();
    struct process *target = START_TARGET(python_default(), "deaths/victim.py", "wait");
    struct process *pybpf = START_PYBPF("record", "-v", "--sampler", "bpf", "--every", "0.1",
                                        "--keep", "1h", "--store", store, "-p", target->pid_text);
    process_wait_for(pybpf, "stored ");
    process_stop(target, SIGKILL);
    assert_status(process_wait(pybpf), 0);

    const char *json = LIST(store);
    cr_assert_eq(count_occurrences(json, "\n"), 1, "%s", json);
    assert_contains(json, textf("\"pid\": %d, ", target->pid));
    assert_contains(json, "\"signal\": \"SIGKILL\"");
    assert_contains(json, "await_line (victim.py:");
}

Test(stored_incidents, a_plain_pprof_names_neither_threads_nor_the_sender)
{
    require_bpf();
    const char *path = scratch_path("out.pb.gz");
    for (int names = 0; names < 2; names++) {
        struct process *target = START_TARGET(python_default(), "deaths/victim.py", "wait");
        struct process *pybpf = START_PYBPF("record", "--sampler=bpf", names ? "-t" : "-r100", "-o",
                                            path, "-p", target->pid_text);
        process_wait_for(pybpf, "sampling ");
        process_stop(target, SIGKILL);
        assert_status(process_wait(pybpf), 0);
        assert_contains(pybpf->err, "\"MainThread\"");

        const char *json = LIST(path);
        assert_contains(json, "await_line (victim.py:");
        cr_assert_eq(count_occurrences(json, "\"comm\": null"), !names, "%s", json);
        cr_assert_eq(RUN("zgrep", "-aq", "MainThread", path)->status == 0, names);
    }
}

Test(stored_incidents, pyroscope_gets_none)
{
    const char *store = scratch_path("store"), *received = scratch_path("0.pb.gz");
    uint64_t start = clock_unix() - 2 * MINUTE;
    struct profile *window = window_create(start);
    made_add(window, made_stack(window, "main:1"), 0, THREAD_RUNNING, 0, 3);
    made_death(window, start, "a");
    store_and_destroy(store, window);
    assert_status(RUN_PYBPF("push", store, pyroscope_start(NULL, NULL).url), 0);
    assert_text(RUN("zgrep", "-ac", "app.py", received)->out, "1\n");
    assert_text(RUN("zgrep", "-acE", "death|worker|pay", received)->out, "0\n");
}
