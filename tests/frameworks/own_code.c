/* --own and `top`'s endpoints on Django under gunicorn, against the clocks of its views. */
#include "support/test.h"

static const char load[] =
    "import sys, urllib.request\n"
    "for view in ['invoice', 'basket'] * 30 + ['clocks']:\n"
    "    answer = urllib.request.urlopen(f'http://127.0.0.1:{sys.argv[1]}/{view}').read()\n"
    "print(answer.decode())\n";

static void assert_views_come_first(const char *file, const char *clocks)
{
    const struct folded *own =
        folded_parse(RUN_PYBPF("report", file, "--own", "--ignore", "\\[gc", "-f", "raw")->out);
    cr_assert_eq(folded_count(own, "(django/") + folded_count(own, "(gunicorn"), 0);
    cr_assert_gt(folded_count(own, "[no own code: "), 0);
    for (const char *const *view = ARGS("invoice", "basket"); *view; view++) {
        double seconds = (double)folded_count_matching(own, textf(";%s$", *view)) / 2000;
        assert_between(seconds / number_after(clocks, textf("\"%s\":", *view)), 0.8, 1.2);
    }
    assert_contains(RUN_PYBPF("report", file, "--own", "--limit", "1")->out,
                    "invoice (shop/views.py)");
}

struct shop {
    const char *pid, *port;
};

static struct shop start_shop_in(const char *folder)
{
    require_bpf();
    const char *python = python_require("web-3.12")->path;
    struct process *server =
        START_SCRIPT("mkdir %s && cp -r %s %s && PYTHONPATH=$PWD/%s exec $(dirname %s)/gunicorn "
                     "--no-control-socket -b 127.0.0.1:0 shop.wsgi",
                     folder, target_path("own_code/shop"), folder, folder, python);
    const char *port = textf("%ld", strtol(process_wait_for(server, "127.0.0.1:"), NULL, 10));
    process_wait_for(server, "ready\n");
    return (struct shop){server->pid_text, port};
}

/* Gives the CPU time of each view, as JSON. */
static const char *visit(struct shop shop)
{
    return RUN(python_default()->path, "-c", load, shop.port)->out;
}

static void check_shop_in(const char *folder)
{
    struct shop shop = start_shop_in(folder);
    const char *pprof = scratch_path("p.pb.gz"), *folded = scratch_path("p.folded");
    struct process *pybpf = START_PYBPF("record", "-s", "-r", "2000", "-o", pprof, "-p", shop.pid);
    process_wait_for(pybpf, "sampling");
    const char *clocks = visit(shop);
    assert_status(process_stop(pybpf, SIGINT), 0);
    assert_status(RUN_PYBPF("report", pprof, "-o", folded), 0);
    assert_views_come_first(pprof, clocks);
    assert_views_come_first(folded, clocks);
}

Test(own_code, django_in_a_checkout)
{
    check_shop_in("checkout");
}

Test(own_code, django_installed)
{
    check_shop_in("site-packages");
}

Test(own_code, top_gives_each_endpoint_its_cpu_time)
{
    struct shop shop = start_shop_in("checkout");
    struct process *top = START_PYBPF("top", "--view", "endpoints", "--delay", "0.2", "-r", "2000",
                                      "-s", "-p", shop.pid);
    process_wait_for(top, "(no endpoint)");
    const char *clocks = visit(shop);
    size_t tables = count_occurrences(process_wait_for(top, ""), "WaitTime");
    wait_until(count_occurrences(process_wait_for(top, ""), "WaitTime") > tables + 1);
    const char *table = process_stop(top, SIGTERM)->out;
    while (strstr(table + 1, "WaitTime"))
        table = strstr(table + 1, "WaitTime");
    for (const char *const *view = ARGS("invoice", "basket"); *view; view++) {
        assert_contains(table, *view);
        const char *row = memrchr(table, '\n', strstr(table, *view) - table);
        double cpu = strtod(row + strlen("\n  100.00%  100.00%  100.00%"), NULL);
        assert_between(cpu / number_after(clocks, textf("\"%s\":", *view)), 0.8, 1.3);
    }
}
