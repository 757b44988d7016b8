/* The label `app` on real servers, which are found as they start and when they have long run. */
#include "support/names.h"
#include "support/namespace.h"

#define STORE scratch_path("store")
#define SOCKET scratch_path("socket")
#define WORKERS 2

struct server {
    const char *command; /* for bash, with $BIN and $SOCKET */
    const char *app;
    bool has_titles;
    size_t helpers; /* processes beside the master and its workers */
};

TestSuite(apps, .init = pid_namespace_enter);

static void start_server(struct server server)
{
    const char *python = python_require("frameworks-3.12")->path;
    python_require("titles-3.12");
    const char *titles = textf("%s/titles-3.12/lib/python3.12/site-packages", pythons_folder());
    struct process *master = START_SCRIPT(
        "BIN=$(dirname %s) SOCKET=%s; export PYTHONDONTWRITEBYTECODE=1 KEY=hunter2 "
        "PYTHONPATH=%s:%s; %s",
        python, SOCKET, target_path("apps"), server.has_titles ? titles : "", server.command);
    wait_until(!process_is_alive(master) ||
               count_occurrences(master->err, "worker is ready") == WORKERS);
    cr_assert(process_is_alive(master), "%s", master->err);
}

static struct process *start_recording(void)
{
    require_bpf();
    struct process *pybpf = START_PYBPF("record", "--all", "--idle", "--sampler", "bpf", "--every",
                                        "0.5", "--store", STORE);
    wait_until_idle(pybpf);
    return pybpf;
}

static size_t count_recorded(const char *app)
{
    const struct process *pids =
        RUN_SCRIPT("pybpf report %s --where app=%s --group-by pid -f raw -o - | cut -d';' -f1 | "
                   "sort -u",
                   STORE, app);
    return count_occurrences(pids->out, "pid=");
}

static void check_server(struct server server)
{
    struct process *pybpf = start_recording();
    start_server(server);
    const char *app = server.app;
    const char *listed = app;
    for (size_t i = 0; i < WORKERS + server.helpers; i++)
        listed = textf("%s %s", listed, app);
    assert_names(NAMES("app"), listed);
    wait_until(count_recorded(app) >= 1 + WORKERS + server.helpers);
    assert_status(process_stop(pybpf, SIGINT), 0);
    const char *recorded = names_recorded(STORE, "app");
    assert_names(recorded + strspn(recorded, "- "), app);
    assert_names(RUN_SCRIPT("zcat %s/*.pb.gz | grep -ac hunter2", STORE)->out, "0\n");
}

#define GUNICORN "exec $BIN/gunicorn --no-control-socket -w 2 -b unix:$SOCKET -e TOKEN=hunter2 "
#define FACTORY "\"store.site:create('hunter2')\""

Test(apps, gunicorn)
{
    check_server((struct server){GUNICORN FACTORY, .app = "store.site"});
    assert_names(NAMES("service"), "gunicorn gunicorn gunicorn");
}

Test(apps, gunicorn_with_titles)
{
    check_server((struct server){GUNICORN "-n till " FACTORY, "store.site", .has_titles = true});
    assert_contains(NAMES("command_line"), "gunicorn: worker [till]");
}

Test(apps, gunicorn_with_titles_and_a_service_name)
{
    check_server(
        (struct server){"OTEL_SERVICE_NAME=till " GUNICORN FACTORY, "till", .has_titles = true});
}

#define REWRITING "ARGUMENTS='hunter2 --epochs 3' "

Test(apps, gunicorn_with_titles_and_an_app_that_rewrites_its_arguments)
{
    check_server((struct server){REWRITING GUNICORN FACTORY, "store.site", .has_titles = true});
}

Test(apps, rewritten_arguments_name_nothing_where_python_keeps_no_copy)
{
    start_server(
        (struct server){"AS_BEFORE_3_10=1 " REWRITING GUNICORN FACTORY, .has_titles = true});
    assert_names(NAMES("app"), "store.site - -");
}

Test(apps, imported_apps_are_named_where_python_keeps_no_copy)
{
    start_server((struct server){"AS_BEFORE_3_10=1 " GUNICORN FACTORY, .has_titles = true});
    assert_names(NAMES("app"), "store.site store.site store.site");
}

Test(apps, gunicorn_with_the_app_in_its_settings)
{
    scratch_write("settings.py", "wsgi_app = " FACTORY "\n");
    check_server((struct server){GUNICORN "-c settings.py", .app = "store.site"});
}

#define UVICORN " --workers 2 --uds $SOCKET --lifespan off --header key:hunter2 --factory "

/* Its workers are new interpreters, and so is the tracker of resources. */
Test(apps, uvicorn)
{
    check_server((struct server){"exec $BIN/uvicorn" UVICORN "store.site:create_asgi", "store.site",
                                 .helpers = 1});
    const struct process *alone = RUN_PYBPF("ps", "--json", "--match", "multiprocessing-fork");
    assert_names(names_listed(alone, "app"), "store.site store.site");
}

Test(apps, uvicorn_as_a_module_with_titles)
{
    check_server((struct server){"TITLE=till exec $BIN/python -m uvicorn" UVICORN
                                 "store.site:create_asgi",
                                 "store.site", .has_titles = true, .helpers = 1});
    assert_contains(NAMES("command_line"), " till till");
}

Test(apps, uvicorn_with_the_app_in_its_environment)
{
    check_server((struct server){"UVICORN_APP=store.site:create_asgi exec $BIN/uvicorn" UVICORN,
                                 "store.site", .helpers = 1});
}

#define CELERY "-b memory://:hunter2@localhost/ "

Test(apps, celery)
{
    check_server((struct server){"exec $BIN/celery " CELERY "-A store.site:app worker -c 2",
                                 .app = "store.site"});
}

Test(apps, celery_as_a_module_with_titles)
{
    check_server((struct server){"exec $BIN/python -m celery " CELERY
                                 "--app=store.site worker -c 2",
                                 "store.site", .has_titles = true});
    assert_contains(NAMES("command_line"), "[celeryd: ");
}

Test(apps, celery_with_the_app_in_its_environment)
{
    check_server((struct server){"CELERY_APP=store.site exec $BIN/celery " CELERY "worker -c 2",
                                 .app = "store.site"});
}
