/* The explorer's queries on real ClickHouse servers, with and without the table of sums. */
#include <sys/stat.h>

#include "support/explored.h"
#include "support/test.h"
#include "support/windows.h"

static const char *summed_windows(struct clickhouse server, const char *database)
{
    return clickhouse_sql(server,
                          textf("SELECT uniqExact(window_id) FROM %s.pybpf_sums", database));
}

static void assert_every_mix(struct clickhouse server)
{
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    assert_status(push_some(store, url, ALL_WINDOWS), 0);
    assert_explored_alike(store, url);

    /* As pybpf 0.1.0 leaves it. */
    clickhouse_sql(server, "DROP TABLE p.pybpf_sums");
    assert_explored_alike(store, url);

    assert_status(push_some(store, url, 0x33), 0);
    clickhouse_sql(server, "SYSTEM STOP MERGES");
    assert_status(push_some(store, url, 0x1e), 0);
    assert_text(summed_windows(server, "p"), "6\n");
    assert_explored_alike(store, url);
}

Test(pushed_sums, debian_release)
{
    assert_every_mix(clickhouse_start(0));
}

Test(pushed_sums, current_release)
{
    assert_every_mix(chdb_start());
}

static void distribute(struct clickhouse server, const char *table, const char *key)
{
    clickhouse_sql(server, textf("CREATE TABLE fleet.%s AS shard.%s "
                                 "ENGINE = Distributed(pair, shard, %s, %s)",
                                 table, table, table, key));
}

/* The steps of docs/fleet.md, after a set-up that had no sums. */
Test(pushed_sums, two_shards)
{
    struct clickhouse shards[] = {clickhouse_start(0), clickhouse_start(1)};
    const char *store = fleet_store(), *url = clickhouse_url(shards[0], "fleet");
    for (int i = 0; i < 2; i++)
        assert_status(push_some(store, clickhouse_url(shards[i], "shard"), 0), 0);
    clickhouse_sql(shards[0], "CREATE DATABASE fleet");
    distribute(shards[0], "pybpf_samples", "window_id");
    distribute(shards[0], "pybpf_stacks", "stack_id");
    assert_status(push_some(store, url, ALL_WINDOWS), 0);
    assert_explored_alike(store, url);

    clickhouse_sql(shards[0], "DROP TABLE fleet.pybpf_sums");
    distribute(shards[0], "pybpf_sums", "window_id");
    for (int i = 0; i < 2; i++)
        assert_status(push_some(store, url, 0x0f), 0);
    assert_text(summed_windows(shards[1], "shard"), "2\n");
    assert_explored_alike(store, url);
    setenv("PYBPF_USER", "reader", true);
    assert_explored_alike(store, url);
}

Test(pushed_sums, samples_do_not_wait_for_the_table)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    assert_status(push_some(store, url, 0), 0);
    clickhouse_sql(server, "DROP TABLE p.pybpf_sums");
    setenv("PYBPF_USER", "inserter", true);
    struct process *push = RUN_PYBPF("push", store, url);
    assert_status(push, 0);
    assert_contains(push->err, "sent 8 windows");
    assert_contains(push->err, "went without their sums");
    assert_contains(RUN_PYBPF("push", store, url)->err, "sent 0 windows");
    setenv("PYBPF_USER", "reader", true);
    assert_explored_alike(store, url);
}

Test(pushed_sums, expired_samples_take_their_sums_along)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    assert_status(push_some(store, url, ALL_WINDOWS), 0);
    clickhouse_sql(server, "ALTER TABLE p.pybpf_samples DROP PARTITION '2026-03-15'");
    cr_assert_eq(unlink(window_paths(store)[7]), 0);
    assert_explored_alike(store, url);
}

/* More idle windows without sums than a statement can name, in the hour of some that have them. */
Test(pushed_sums, too_many_to_name)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    assert_status(push_some(store, url, ALL_WINDOWS), 0);
    clickhouse_sql(server, "ALTER TABLE p.pybpf_sums DROP PARTITION '2026-03-15'");
    clickhouse_sql(server, textf("INSERT INTO p.pybpf_samples (day, start_ns, window_id, mode) "
                                 "SELECT toDate('2026-03-14'), %lu + number * 10000000, number, "
                                 "'heap' FROM numbers(9000)",
                                 SOME_HOUR + 5 * SECOND));
    setenv("PYBPF_USER", "reader", true);
    assert_explored_alike(store, url);
}

/* A window of so many rows that the tables are compared by their counts first. */
Test(pushed_sums, counts_hide_no_stray)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *url = clickhouse_url(server, "p");
    const char *window = textf("toDate('2026-03-14'), %lu, 7, 'heap'", SOME_HOUR + 5 * SECOND);
    assert_status(push_some(store, url, ALL_WINDOWS), 0);
    clickhouse_sql(server, textf("INSERT INTO p.pybpf_samples (day, start_ns, window_id, mode, "
                                 "position) SELECT %s, number FROM numbers(1000000)",
                                 window));
    clickhouse_sql(server, textf("INSERT INTO p.pybpf_sums (day, start_ns, window_id, mode, "
                                 "sample_rows) SELECT %s, 1000000",
                                 window));
    assert_text(
        clickhouse_sql(server, "SELECT count() FROM p.pybpf_samples"),
        clickhouse_sql(server, "SELECT sum(sample_rows) FROM p.pybpf_sums WHERE position = 0"));
    assert_text(REPORT(url, "--where", "mode=cpu"), REPORT(store, "--where", "mode=cpu"));
    clickhouse_sql(server, "ALTER TABLE p.pybpf_sums DROP PARTITION '2026-03-15'");
    assert_text(REPORT(url, "--where", "mode=wall"), REPORT(store, "--where", "mode=wall"));
}

/* A curl whose insert into $LOST gets no answer, and under $ARRIVES reaches the server even so. */
static void put_failing_curl_on_path(void)
{
    const char *script = textf("#!/bin/sh\ncase $1 in -q) config=$(cat);; esac\n"
                               "real() { printf '%%s\\n' \"$config\" | %s \"$@\"; }\n"
                               "case $config in *INSERT%%20INTO%%20\"${LOST:-nothing}\"*)\n"
                               "    [ -z \"$ARRIVES\" ] || real \"$@\"; exit 52;;\nesac\n"
                               "case $* in -q*) real \"$@\";; *) exec %s \"$@\";; esac\n",
                               require_tool("curl"), require_tool("curl"));
    cr_assert_eq(chmod(scratch_write("curl", script), 0700), 0);
    setenv("PATH", textf("%s:%s", scratch_folder(), getenv("PATH")), true);
}

Test(pushed_sums, whichever_insert_fails)
{
    struct clickhouse server = clickhouse_start(0);
    const char *store = fleet_store(), *whole = REPORT(store, "--where", "mode=cpu");
    const char *tables[] = {"pybpf_stacks", "pybpf_samples", "pybpf_sums"};
    put_failing_curl_on_path();
    for (int i = 0; i < 6; i++) {
        const char *database = textf("p%d", i), *url = clickhouse_url(server, database);
        assert_status(push_some(store, url, 0), 0);
        setenv("LOST", tables[i / 2], true);
        setenv("ARRIVES", i % 2 ? "yes" : "", true);
        assert_refused(RUN_PYBPF("push", store, url), 1, "the 8 windows left");
        unsetenv("LOST");
        if (i < 3)
            assert_refused(RUN_PYBPF("report", url), 1, "found no samples");
        else
            assert_text(REPORT(url, "--where", "mode=cpu"), whole);
        assert_contains(RUN_PYBPF("push", store, url)->err, "sent 8 windows");
        assert_text(summed_windows(server, database), "8\n");
        assert_text(REPORT(url, "--where", "mode=cpu"), whole);
    }
}

static void await_queries(struct clickhouse server, const char *count)
{
    const char *sql = "SELECT count() FROM system.processes WHERE query_id LIKE 'pybpf-%' "
                      "AND read_rows > 0";
    wait_until(text_equal(clickhouse_sql(server, sql), count));
}

/* The query would never end by itself. */
Test(pushed_sums, a_killed_reader_leaves_no_query)
{
    struct clickhouse server = clickhouse_start(0);
    const char *url = clickhouse_url(server, "p");
    assert_status(push_some(fleet_store(), url, 0), 0);
    clickhouse_sql(server, "DROP TABLE p.pybpf_samples");
    clickhouse_sql(server, "CREATE VIEW p.pybpf_samples AS SELECT number AS window_id, "
                           "number AS start_ns, toUInt32(1 + number % 2) AS position "
                           "FROM system.numbers");
    setenv("PYBPF_USER", "reader", true);
    struct process *pybpf = START(require_tool("setsid"), pybpf_path(), "report", url);
    await_queries(server, "1\n");
    cr_assert_eq(kill(-pybpf->pid, SIGKILL), 0);
    await_queries(server, "0\n");
}
