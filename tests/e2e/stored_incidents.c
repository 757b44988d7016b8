/* Incidents in a store: kept, listed, pushed and pruned. */
#include <sys/stat.h>

#include "profile/names.h"
#include "profile/window_ring.h"
#include "support/clickhouse.h"
#include "support/made_profile.h"
#include "support/test.h"
#include "support/windows.h"

#define LIST(...) report_raw(RUN_PYBPF("report", "--incidents", "--json", __VA_ARGS__))
#define count_listed(...) count_occurrences(LIST(__VA_ARGS__), "\n")

static labels_id one_label(struct profile *window, const char *key, const char *value)
{
    struct label label = {profile_intern_string(window, key), profile_intern_string(window, value)};
    return profile_intern_labels(window, &label, 1);
}

static void add(struct profile *window, struct incident incident, const char *host,
                const char *stack)
{
    struct origin origin = {.pid = 7, .labels = one_label(window, "host", host)};
    incident.origin = profile_intern_origin(window, &origin);
    array_push(incident.threads,
               (struct incident_thread){7, 8, profile_intern_string(window, "worker"),
                                        made_stack(window, stack),
                                        .labels = one_label(window, "endpoint", "/pay"),
                                        .is_culprit = incident.kind == INCIDENT_DEATH});
    incident_log_add(profile_edit_incidents(window), incident);
}

static void add_death(struct profile *window, uint64_t time, const char *host)
{
    struct death death = {SIGKILL, NO_EXIT_CODE, .sender = 6,
                          .sender_name = profile_intern_string(window, HOSTILE_NAME)};
    add(window, (struct incident){INCIDENT_DEATH, .time_unix = time, .death = death}, host,
        "main:1 pay:2");
}

static void add_stall(struct profile *window, uint64_t time, struct stall stall, const char *stack)
{
    add(window, (struct incident){INCIDENT_STALL, .time_unix = time, .stall = stall}, "a", stack);
}

static void store_and_destroy(const char *store, struct profile *window)
{
    window_store(store, window);
    profile_destroy(window);
}

/* Samples alone; then samples, a death and the start of a stall; then only its end and a death. */
static const char *make_store(void)
{
    const char *store = scratch_path("store");
    const uint64_t second = SOME_HOUR + MINUTE, third = second + MINUTE;
    ADD_WINDOW(store, SOME_HOUR, "main (a.py:1) 5");
    struct profile *window = window_create(second);
    made_add(window, made_stack(window, "main:1"), 0, THREAD_RUNNING, 0, 3);
    add_death(window, second + 10 * SECOND, "a");
    add_stall(window, third - SECOND, (struct stall){SECOND, STALL_BLOCKING, .is_ongoing = true},
              "main:1 wait:9");
    store_and_destroy(store, window);
    window = window_create(third);
    add_stall(window, third - SECOND, (struct stall){3 * SECOND, .cause = STALL_BLOCKING},
              "main:1 wait:9");
    add_death(window, third + 10 * SECOND, "b");
    profile_edit_incidents(window)->left_out[INCIDENT_STALL] = 4;
    store_and_destroy(store, window);
    return store;
}

static void assert_selects(const char *source)
{
    cr_assert_eq(count_listed(source), 3);
    cr_assert_eq(count_listed(source, "--where", "kind=death"), 2);
    cr_assert_eq(count_listed(source, "--where", "kind=death", "--where", "host!=b"), 1);
    assert_contains(LIST(source, "--limit", "1"), "\"host\": \"b\"");
    /* By their own time, not their windows'. */
    const char *between =
        LIST(source, "--since", "2026-03-14T15:01:30Z", "--until", "2026-03-14T15:02:05Z");
    cr_assert_eq(count_occurrences(between, "\n"), 1);
    assert_contains(between, "\"seconds\": 3.000000, \"ongoing\": false, \"cause\": \"blocking\"");
}

Test(stored_incidents, are_listed_and_grouped_and_are_no_samples)
{
    const char *store = make_store();
    const char *hint = RUN_PYBPF("report", store)->err;
    assert_contains(hint, "--incidents");
    assert_text(REPORT(store), "main (a.py:1) 5\nmain (app.py:1) 3\n");
    assert_selects(store);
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
    const char *store = make_store();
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
    add_death(window, SOME_HOUR, "a");
    add_stall(window, SOME_HOUR, (struct stall){.length = MILLISECOND}, "rare:1");
    for (size_t i = 1; i <= storm; i++)
        add_stall(window, SOME_HOUR + i, (struct stall){.length = i == 1 ? 9 * SECOND : SECOND},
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
        add_stall(ring.open, SOME_HOUR + count, (struct stall){0}, textf("f%zu:1", count));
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
    assert_refused(RUN_PYBPF("report", "--json", "x"), 2, "add --incidents");
    assert_refused(RUN_PYBPF("report", "--incidents", "-f", "html", "x"), 2, "marks them");
    assert_refused(RUN_PYBPF("report", "--incidents", "--focus", "a", "x"), 2, "--where");
}

/* The target sleeps until its death ends the recording. */
Test(stored_incidents, a_real_death_is_kept_and_old_ones_are_pruned)
{
    require_bpf();
    const char *store = make_store();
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

static void assert_server_has_them_once(const char *store, struct clickhouse server)
{
    const char *url = clickhouse_url(server, "p");
    assert_status(RUN_PYBPF("push", store, url), 0);
    assert_status(RUN("sh", "-c", "rm \"$0\"/.pybpf-sent-*", store), 0);
    assert_status(RUN_PYBPF("push", store, url), 0);
    assert_text(REPORT(url), REPORT(store));
    assert_text(LIST(url), LIST(store));
    assert_text(RUN_PYBPF("report", "--incidents", url)->out,
                RUN_PYBPF("report", "--incidents", store)->out);
    assert_selects(url);
    assert_text(clickhouse_sql(server, "SELECT cause, stack[2] FROM p.pybpf_incidents FINAL "
                                       "ORDER BY time_ns LIMIT 1"),
                "SIGKILL\tpay (app.py:2)\n");
}

Test(stored_incidents, wait_for_their_table_while_samples_go_on)
{
    const char *store = make_store(), *empty = scratch_path("empty");
    struct clickhouse server = clickhouse_start(0);
    const char *url = clickhouse_url(server, "p");
    const char *as_inserter =
        textf("--credentials=%s", scratch_write("user", "PYBPF_USER=inserter\n"));
    mkdir(empty, 0700);
    assert_status(RUN_PYBPF("push", empty, url), 0);
    clickhouse_sql(server, "DROP TABLE p.pybpf_incidents");

    struct process *pybpf = RUN_PYBPF("push", as_inserter, store, url);
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "sent 3 windows");
    assert_contains(pybpf->err, "a user who may create tables");
    assert_status(RUN_PYBPF("report", url, "-o", scratch_path("page.html")), 0);
    assert_refused(RUN_PYBPF("report", "--incidents", url), 1, "no table of incidents");

    assert_status(RUN_PYBPF("push", empty, url), 0);
    clickhouse_sql(server, "SYSTEM STOP MERGES");
    for (int i = 0; i < 2; i++) {
        pybpf = RUN_PYBPF("push", as_inserter, store, url);
        assert_lacks(pybpf->err, "incidents stay");
    }
    assert_text(clickhouse_sql(server, "SELECT count() FROM p.pybpf_incidents"), "4\n");
    assert_server_has_them_once(store, server);
}

Test(stored_incidents, reach_a_current_clickhouse)
{
    assert_server_has_them_once(make_store(), chdb_start());
}
