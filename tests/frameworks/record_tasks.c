/* record --tasks --endpoints, on real servers whose requests time themselves. */
#include "support/awaits.h"
#include "support/endpoints.h"
#include "support/foremost.h"
#include "support/test.h"

#define CLIENTS 3

struct served {
    struct process *app;
    const struct recording *recording;
    double span;
};

static struct served serve(const char *environment, const char *option, int rounds,
                           const char *urls)
{
    /* A sweep that waits for a CPU midway sees a child and its parent too far apart. */
    const struct process_options *foremost = foremost_pybpf();
    struct process *app = app_start(python_require(environment), "awaiting", option);
    assert_status(process_wait(app_ask(app, 1, "/spawn")), 0);
    uint64_t began = clock_now();
    struct recording *recording = recording_start(
        ARGS("--tasks", "--endpoints", "-p", app->pid_text, "-r", textf("%d", AWAITS_RATE)),
        foremost);
    assert_status(process_wait(app_ask(app, rounds, urls)), 0);
    process_stop(recording->pybpf, SIGINT);
    double span = (double)(clock_now() - began) / SECOND;
    cr_assert(process_is_alive(app));
    return (struct served){app, recording_finish(recording), span};
}

/* Each request has up to `each` tasks in `function`. */
static void assert_endpoint_has(const struct served *served, const char *endpoint,
                                const char *function, int each)
{
    const char *frame = textf(";%s (", function), *label = textf("endpoint=%s;", endpoint);
    assert_agrees(served->recording, textf("endpoint=.*;%s(;|$)", function),
                  took(served->app, function), CLIENTS * each, served->span);
    cr_assert_eq(SAMPLES_WITH(served->recording, frame, "endpoint=", textf("!%s", label)), 0);
    /* A child has none until its parent awaits it, and none while it runs. */
    cr_assert_geq(SAMPLES_WITH(served->recording, frame, label),
                  0.9 * SAMPLES_WITH(served->recording, frame), "%.3000s",
                  served->recording->folded->text);
}

static void check_own_awaits(const char *environment, const char *option)
{
    struct served served = serve(environment, option, 600, "/orders/7");
    assert_endpoint_has(&served, "/orders/{number}", "cache", 1);
    assert_endpoint_has(&served, "/orders/{number}", "database", 1);
    assert_endpoint_has(&served, "/orders/{number}", "order", 1);
    assert_sampled(served.recording, "endpoint=/orders/.*;order;burn", 1);
    assert_never_sampled(served.recording, "endpoint=.*;Handle._run;");
}

static void check_children(const char *environment, const char *option)
{
    struct served served = serve(environment, option, 500, "/search /bounded");
    assert_endpoint_has(&served, "/search", "shard", 2);
    assert_endpoint_has(&served, "/search", "member", 2);
    assert_endpoint_has(&served, "/bounded", "limited", 1);
    assert_sampled(served.recording, "^task=refresh;refresh;sleep;\\[await: timer\\]$", 1);
    assert_never_sampled(served.recording, "endpoint=.*refresh");
}

static void check_server(const char *environment, const char *option)
{
    check_own_awaits(environment, option);
    check_children(environment, option);
}

Test(record_tasks, fastapi)
{
    check_server("frameworks-3.12", NULL);
}
Test(record_tasks, fastapi_behind_middleware)
{
    check_server("frameworks-3.12", "mixed");
}
Test(record_tasks, aiohttp)
{
    check_server("frameworks-3.12", "aiohttp");
}

/* There wait_for starts a task. */
Test(record_tasks, children_on_3_11)
{
    check_children("frameworks_3-3.11", "aiohttp");
}

/* A pile makes its sweep dear and the next ones rare. That must not change its weight. */
Test(record_tasks, passing_piles_are_not_biased)
{
    struct process *target = START_TARGET(python_default(), "record/awaits.py", "30", "1", "piles");
    const struct recording *recording = RECORD(target, "--tasks", "-r", textf("%d", AWAITS_RATE));
    assert_agrees(recording, "^task=piled;", took(target, "piled"), 300, took(target, "idler"));
}

Test(record_tasks, brief_tasks_beside_a_thousand_are_not_biased)
{
    struct process *target =
        START_TARGET(python_default(), "record/awaits.py", "30", "1000", "briefs");
    const struct recording *recording = RECORD(target, "--tasks", "-r", textf("%d", AWAITS_RATE));
    assert_agrees(recording, "^task=brief;", took(target, "brief"), 4,
                  took(target, "idler") / 1000);
}
