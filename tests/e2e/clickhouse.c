/* Pushing to ClickHouse and reading back, on real servers. */
#include "support/clickhouse.h"
#include "servers/clickhouse/clickhouse.h"
#include "servers/server.h"
#include "store/load.h"
#include "support/explored.h"
#include "support/test.h"
#include "support/windows.h"

#define ODD_VALUE "a'); DROP TABLE pybpf_samples; -- \\ \" ` é"
#define WINDOWS 6

static const char *make_store(void)
{
    const char *store = scratch_path("store");
    for (int i = 0; i < WINDOWS - 1; i++)
        ADD_WINDOW(
            store, SOME_HOUR + i * 600 * MINUTE,
            textf("main (a.py:1);parse (a.py:%d) %d\nmain (a.py:2);[gc] 7\n 1", i, 900 * i * i + 1),
            ARGS(textf("host=h%d", i % 2), "service=web"));
    ADD_WINDOW(store, SOME_HOUR + MINUTE, "it's \\N\t`odd` (x'.py:1) 50", ARGS("host=" ODD_VALUE),
               .rate = 1000);
    return store;
}

static void forget_pushes(const char *store)
{
    assert_status(RUN("sh", "-c", "rm \"$0\"/.pybpf-sent-*", store), 0);
}

static void assert_pushes(const char *store, const char *url, const char *outcome)
{
    struct process *pybpf = RUN_PYBPF("push", store, url);
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, outcome);
}

#define assert_same_report(store, url, ...)                                                        \
    assert_text(REPORT(url, __VA_ARGS__), REPORT(store, __VA_ARGS__))

static void assert_same_times(const char *url)
{
    struct error err;
    struct coverage coverage;
    AUTO(profile_destroyp)
    struct profile *profile =
        load_profiles(&url, 1, &(struct selection){.remote = &server_remote, .keep_times = true},
                      &coverage, &err);
    cr_assert(profile, "%s", err.cause);
    cr_assert_eq(array_length(coverage.windows), WINDOWS);
    cr_assert_eq(profile_info(profile)->recorded, WINDOWS * MINUTE);
    coverage_deinit(&coverage);
}

/* The store, read directly, is the oracle. */
static void assert_server_matches(const char *store, const char *url)
{
    assert_text(RUN_PYBPF("report", url)->out, RUN_PYBPF("report", store)->out);
    assert_same_report(store, url, "--group-by", "host", "--group-by", ODD_VALUE);
    const char *compared = RUN_PYBPF("report", url, "--compare-by", "host")->out;
    assert_contains(compared, " values of host");
    assert_text(compared, RUN_PYBPF("report", store, "--compare-by", "host")->out);
    assert_same_report(store, url, "--since", "2026-03-15T01:00Z", "--until", "2026-03-16T07:00Z");
    assert_same_report(store, url, "--where", textf("host=%s", ODD_VALUE), "--where", "service=");
    assert_same_report(store, url, "--where", "host=h0", "--where", "host=h1", "--where",
                       "mode=cpu", "--where", "service!=db", "--where", "pid=4242");
    assert_refused(RUN_PYBPF("report", url, "--where", "host=x' OR '1'='1"), 1, "no samples");

    const char *merged = scratch_path("merged.pb.gz");
    assert_status(RUN_PYBPF("report", url, "-o", merged), 0);
    assert_same_report(store, merged, "--group-by", "service");
    const char *diff =
        RUN_PYBPF("diff", url, url, "--before-where", "host=h0", "--where", "host=h1")->out;
    assert_contains(diff, "parse (a.py)");
    assert_text(
        diff,
        RUN_PYBPF("diff", store, store, "--before-where", "host=h0", "--where", "host=h1")->out);
    assert_same_times(url);
    assert_text(RUN_PYBPF("report", url, "--group-by", "hst", "--where", "service!=db")->err,
                RUN_PYBPF("report", store, "--group-by", "hst", "--where", "service!=db")->err);

    assert_text(REPORT(url, store), REPORT(store));
    assert_text(REPORT(window_paths(store)[1], url, url), REPORT(store));
    assert_text(REPORT(merged, url), REPORT(store));
    assert_text(REPORT(merged, store), REPORT(store));
}

static void assert_same_gate(const char *store, const char *url, const char *const *flags,
                             const char *part)
{
    const char *said[2];
    for (size_t i = 0; i < COUNT_OF(said); i++) {
        const char *source = i ? url : store;
        struct process *pybpf = process_wait(process_start(
            words_join(ARGS(pybpf_path(), "diff", source, source, "--fail-above", "50"), flags),
            NULL));
        said[i] = textf("%s%s", pybpf->out, pybpf->err);
    }
    assert_contains(said[0], part);
    assert_text(said[1], said[0]);
}

/* Three runs, the last with an idle end; slices; and windows that do not say. */
static void assert_extents_come_back(const char *url)
{
    const char *store = scratch_path("extents");
    const struct profile_extent run = {.kind = EXTENT_RUN}, slice = {.kind = EXTENT_SLICE};
    const struct profile_extent extents[] = {
        run, run, {.series = 7}, {EXTENT_RUN, 7, 2}, slice, slice, slice, {0}, {0}, {0}};
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        ADD_WINDOW(store, SOME_HOUR + i * MINUTE,
                   textf("f (/srv/1.%zu/a.py:1) %zu", i, i == 3 ? 0 : 1000 + i),
                   ARGS(i == 4 || i == 6 ? "app=a" : "app=b"), .extent = extents[i]);
    assert_pushes(store, url, "sent 10 windows");
#define AT(minute) "2026-03-14T15:0" #minute "Z"
    assert_same_gate(store, url, ARGS("--since", AT(2), "--until", AT(4)),
                     "the means of 2 and 1, which vary");
    assert_same_gate(store, url, ARGS("--before-since", AT(4), "--since", AT(6), "--until", AT(7)),
                     "per 60.00s recorded");
    assert_same_gate(
        store, url,
        ARGS("--before-since", AT(4), "--since", AT(6), "--until", AT(7), "--where", "app=a"),
        "2.0 times as many");
    assert_same_gate(store, url, ARGS("--before-since", AT(7), "--since", AT(8), "--per", "run"),
                     "from 10.07s to 20.17s");
    assert_same_gate(store, url, ARGS("--before-where", "app=a"), "samples in common");
    const char *merged = scratch_path("extents.pb.gz");
    assert_status(RUN_PYBPF("report", url, "-o", merged), 0);
    assert_lacks(pprof_raw(merged), "pybpf.extent:");
}

/* More windows to leave out than a statement of the default size can name. */
static void assert_leaves_out_many(const char *store, const char *url)
{
    struct error err;
    AUTO_ARRAY uint64_t *counted = NULL;
    for (uint64_t id = UINT64_MAX; array_length(counted) < 60000; id--)
        array_push(counted, id);
    struct window_file first;
    cr_assert(window_from_name(text_base_name(window_paths(store)[0]), &first));
    array_push(counted, first.id);
    AUTO(server_destroyp) struct server *server = server_create(url, NULL, &err);
    struct selection all = {0};
    AUTO(merge_deinit) struct merge merge;
    cr_assert(merge_init(&merge, &all, &err) &&
                  clickhouse_load(server, &merge, counted, NULL, &err),
              "%s", err.cause);
    cr_assert_eq(merge.coverage.window_count, WINDOWS - 1);
}

static void assert_round_trip(struct clickhouse server)
{
    const char *store = make_store(), *url = clickhouse_url(server, "profiles");
    assert_refused(RUN_PYBPF("report", url), 1, "has no profiles in the database profiles");
    assert_pushes(store, url, "sent 6 windows");
    assert_pushes(store, url, "sent 0 windows");

    /* As if pybpf had died before noting the push. With merges off, the copies stay. */
    clickhouse_sql(server, "SYSTEM STOP MERGES");
    forget_pushes(store);
    assert_pushes(store, url, "sent 6 windows");
    assert_text(clickhouse_sql(server, "SELECT count() FROM profiles.pybpf_samples"), "32\n");
    assert_server_matches(store, url);
    assert_leaves_out_many(store, url);
    assert_extents_come_back(clickhouse_url(server, "extents"));
}

Test(clickhouse, debian_release)
{
    assert_round_trip(clickhouse_start(0));
}

Test(clickhouse, current_release)
{
    assert_round_trip(chdb_start());
}

/* The steps of docs/fleet.md. */
Test(clickhouse, two_shards)
{
    struct clickhouse shards[] = {clickhouse_start(0), clickhouse_start(1)};
    const char *empty = scratch_path("empty"), *store = make_store();
    assert_status(RUN("mkdir", empty), 0);
    for (int i = 0; i < 2; i++)
        assert_pushes(empty, clickhouse_url(shards[i], "shard"), "holds no windows");
    clickhouse_sql(shards[0], "CREATE DATABASE fleet");
    clickhouse_sql(shards[0], "CREATE TABLE fleet.pybpf_samples AS shard.pybpf_samples "
                              "ENGINE = Distributed(pair, shard, pybpf_samples, window_id)");
    clickhouse_sql(shards[0], "CREATE TABLE fleet.pybpf_stacks AS shard.pybpf_stacks "
                              "ENGINE = Distributed(pair, shard, pybpf_stacks, stack_id)");
    /* Ids are random; these send half of the windows to each shard. */
    const char **paths = window_paths(store);
    for (int i = 0; paths[i]; i++)
        rename(paths[i], textf("%.*s%d.pb.gz", (int)(strlen(paths[i]) - 7), paths[i], i));

    const char *url = clickhouse_url(shards[0], "fleet");
    assert_pushes(store, url, "sent 6 windows");
    forget_pushes(store);
    assert_pushes(store, url, "sent 6 windows");
    for (int i = 0; i < 2; i++)
        assert_text(
            clickhouse_sql(shards[i], "SELECT uniqExact(window_id) FROM shard.pybpf_samples"),
            "3\n");
    assert_server_matches(store, url);
}

/* The viewer's filters go by these, and not by labels of the same names. */
Test(clickhouse, threads_and_states_come_back)
{
    const char *store = scratch_path("store"), *url = clickhouse_url(clickhouse_start(0), "p");
    ADD_WINDOW(store, SOME_HOUR, "main 1",
               ARGS("host=a", "tid=7", "thread_ident=140000000000000", "thread_name=worker",
                    "thread_state=waiting_gil"));
    assert_pushes(store, url, "sent 1 window ");
    assert_text(
        REPORT(url, "--group-by", "thread_ident", "--where", "thread_ident=140000000000000"),
        "thread_ident=140000000000000;main 1\n");
    struct error err;
    AUTO(profile_destroyp)
    struct profile *profile = load_profiles(
        &url, 1, &(struct selection){.remote = &server_remote, .keep_labels = true}, NULL, &err);
    cr_assert(profile, "%s", err.cause);
    size_t count;
    const struct sample *sample = profile_totals(profile, &count);
    const struct origin *origin = profile_origin(profile, sample->origin);
    cr_assert_eq(sample->state, THREAD_WAITING_GIL);
    cr_assert(origin->pid == 4242 && origin->tid == 7 && origin->ident == 140000000000000);
    assert_text(profile_string(profile, origin->thread_name), "worker");
    cr_assert_eq(profile_labels(profile, origin->labels).count, 1);
}

Test(clickhouse, tasks_come_back_as_tasks)
{
    const char *store = scratch_path("store"), *url = clickhouse_url(clickhouse_start(0), "p");
    const char *script = "import asyncio; asyncio.run(asyncio.sleep(0.5))";
    assert_status(RUN_PYBPF("record", "--tasks", "--sampler", "poll", "--store", store, "--push",
                            url, "--", python_default()->path, "-c", script),
                  0);
    assert_contains(RUN_PYBPF("report", url)->out, "samples of tasks' wall-clock time");
    const char *stored = REPORT(store, "--group-by", "task", "--focus", "await");
    assert_contains(stored, "task=sleep;sleep (asyncio/tasks.py:");
    assert_text(REPORT(url, "--group-by", "task", "--focus", "await", "--where", "mode=tasks"),
                stored);
}

Test(clickhouse, serve_browses_a_server)
{
    const char *url = clickhouse_url(clickhouse_start(0), "profiles");
    assert_pushes(make_store(), url, "sent 6 windows");
    struct process *pybpf = START_PYBPF("serve", "--from", url, "--where", "host=h1");
    const char *rest = process_wait_for(pybpf, "http://");
    const char *fetch = "curl --silent --fail \"$0\" | gzip --decompress | tr -d '\\0'";
    const char *place = textf("http://%.*sprofile", (int)strcspn(rest, "\n"), rest);
    assert_contains(RUN("sh", "-c", fetch, place)->out, "2 windows from 2026-03-15T01:00:00Z");
}

Test(clickhouse, an_outage_loses_nothing)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = scratch_path("store"), *url = clickhouse_url(server, "profiles");
    ADD_WINDOW(store, SOME_HOUR, "main 1");
    assert_pushes(store, url, "sent 1 window ");

    /* More than one batch. A frozen server takes the request, and acts on it when it thaws. */
    for (int i = 1; i <= 70; i++)
        ADD_WINDOW(store, SOME_HOUR + i * MINUTE, "main 1");
    kill(server.process->pid, SIGSTOP);
    assert_refused(RUN_PYBPF("push", store, url, "--timeout", "0.5"), 1, "the 70 windows left");
    kill(server.process->pid, SIGCONT);
    assert_pushes(store, url, "sent 70 windows");
    assert_text(REPORT(url), "main 71\n");
}

Test(clickhouse, passwords_and_read_only_users)
{
    const char *store = make_store(), *url = clickhouse_url(clickhouse_start(0), "profiles");
    setenv("PYBPF_USER", "writer", true);
    setenv("PYBPF_PASSWORD", "wrong", true);
    assert_refused(RUN_PYBPF("push", store, url), 1, "check PYBPF_USER and PYBPF_PASSWORD");
    setenv("PYBPF_PASSWORD", CLICKHOUSE_PASSWORD, true);
    assert_pushes(store, url, "sent 6 windows");
    setenv("PYBPF_USER", "reader", true);
    unsetenv("PYBPF_PASSWORD");
    assert_text(REPORT(url), REPORT(store));
    forget_pushes(store);
    struct process *refused = RUN_PYBPF("push", store, url);
    assert_refused(refused, 1, "readonly");
    assert_lacks(refused->err, "the next push");
}

/* Some windows have sums, some have them twice, and some have none, as from pybpf 0.1.0.
 * tests/frameworks/pushed_sums.c has the other cases. */
Test(clickhouse, explored_as_the_store_is)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    assert_status(push_some(store, url, 0xcf), 0);
    clickhouse_sql(server, "DROP TABLE p.pybpf_sums");
    assert_status(push_some(store, url, 0x33), 0);
    clickhouse_sql(server, "SYSTEM STOP MERGES");
    assert_status(push_some(store, url, 0x1e), 0);
    setenv("PYBPF_USER", "reader", true);
    assert_explored_alike(store, url);
}
