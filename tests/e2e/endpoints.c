/* --endpoints and --tests, on the newest frameworks. tests/frameworks/ has other releases. */
#include "support/endpoints.h"

#include "support/core.h"
#include "support/dump.h"

#define QUERY "endpoint=/query/<key>;"

static const struct python *newest(void)
{
    return python_require("frameworks-3.12");
}

Test(endpoints, flask)
{
    check_web_app(newest(), "flask", NULL);
}

Test(endpoints, django_wsgi)
{
    check_web_app(newest(), "django", NULL);
}

Test(endpoints, django_asgi)
{
    check_web_app(newest(), "django", "asgi");
}

Test(endpoints, fastapi)
{
    check_web_app(newest(), "fastapi", NULL);
}

Test(endpoints, aiohttp)
{
    check_web_app(newest(), "aiohttp", NULL);
}

Test(endpoints, celery)
{
    check_celery(newest(), "prefork");
}

Test(endpoints, pytest_cases_and_phases_in_xdist_workers)
{
    check_pytest(newest(), "2");
}

Test(endpoints, states_tell_cpu_from_wait)
{
    struct process *app = app_start(newest(), "flask", NULL);
    struct recording *recording =
        app_record(app, 20, "/query/secret /users/7", ARGS("--states", "-r", "1000"));
    cr_assert(process_is_alive(app));
    double slept = 0;
    for (const char *line = app->out; (line = strstr(line, "waited ")); line++)
        slept += 1000 * number_after(line, "waited ");

    /* Each of the 20 sleeps takes 20 ms. The target's timing also has its waits to run again. */
    long waiting = SAMPLES_WITH(recording, QUERY, ";query (", "[sleep]");
    assert_between(waiting, 0.8 * 20 * 20, 1.2 * slept);
    cr_assert_gt(SAMPLES_WITH(recording, QUERY, ";burn (", "![sleep]"), 0);
    cr_assert_eq(SAMPLES_WITH(recording, "!" QUERY, ";query ("), 0);
}

Test(endpoints, idle_workers_have_none)
{
    check_idle_workers(newest());
}

Test(endpoints, polling)
{
    struct process *app = app_start(newest(), "flask", NULL);
    struct recording *recording = app_record(app, 10, "/query/secret /users/7",
                                             ARGS("--sampler", "poll", "--idle", "-r", "500"));
    cr_assert_gt(SAMPLES_WITH(recording, ";query (", QUERY),
                 SAMPLES_WITH(recording, ";query (", "!" QUERY));
    cr_assert_eq(SAMPLES_WITH(recording, ";query (", "endpoint=", "!" QUERY), 0);
    cr_assert_eq(SAMPLES_WITH(recording, ";view_user (", QUERY), 0);
}

static void assert_only_request(json_t *dump, const char *endpoint)
{
    size_t held = 0, i;
    json_t *thread;
    json_array_foreach(dump, i, thread)
    {
        bool is_held = strstr(dump_stack(thread), ";view_hold;");
        cr_assert_str_eq(text_at(json_object_get(thread, "labels"), "endpoint"),
                         is_held ? endpoint : "");
        held += is_held;
    }
    cr_assert_eq(held, 1);
}

/* The view is in a worker thread, so its label comes from the task that waits for it. */
Test(endpoints, dump_and_core_name_the_request)
{
    struct process *app = app_start(newest(), "fastapi", NULL);
    app_ask(app, 1, "/hold/secret");
    process_wait_for(app, "held\n");
    wait_until_asleep(app->pid);
    assert_only_request(DUMP("--endpoints", "-p", app->pid_text), "/hold/{key}");
    assert_contains(RUN_PYBPF("dump", "--endpoints", "-p", app->pid_text)->out, "/hold/{key}");
    assert_only_request(DUMP("--endpoints", "--core", make_core(app)), "/hold/{key}");
}

Test(endpoints, unknown_layout_gives_no_label_and_one_line)
{
    const struct python *python = newest();
    assert_status(RUN_SCRIPT("cp -r \"$(dirname %s)\"/../lib/*/site-packages/aiohttp . && "
                             "sed -i 's/\\b_resource\\b/_renamed/g' aiohttp/web_urldispatcher.py",
                             python->path),
                  0);
    setenv("PYTHONPATH", scratch_folder(), 1);
    struct recording *recording =
        app_record(app_start(python, "aiohttp", NULL), 50, "/ /users/7", ARGS("-r", "2000"));
    cr_assert_gt(SAMPLES_WITH(recording, ";view_user ("), 0);
    cr_assert_eq(SAMPLES_WITH(recording, "endpoint="), 0);
    const char *messages = recording->pybpf->err;
    cr_assert_eq(count_occurrences(messages, "endpoint"), 1, "%s", messages);
    assert_contains(messages, "its aiohttp has a layout that pybpf does not know");
    assert_contains(messages, "'_resource'");
}
