/* Incidents on ClickHouse. */
#include <sys/stat.h>

#include "support/clickhouse.h"
#include "support/made_incidents.h"
#include "support/test.h"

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
    assert_selects_incidents(url);
    assert_text(clickhouse_sql(server, "SELECT cause, stack[2] FROM p.pybpf_incidents FINAL "
                                       "ORDER BY time_ns LIMIT 1"),
                "SIGKILL\tpay (app.py:2)\n");
}

Test(pushed_incidents, wait_for_their_table_while_samples_go_on)
{
    const char *store = store_with_incidents(), *empty = scratch_path("empty");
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

Test(pushed_incidents, reach_a_current_clickhouse)
{
    assert_server_has_them_once(store_with_incidents(), chdb_start());
}
