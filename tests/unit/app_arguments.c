/* Which word of a server's arguments is its app. */
#include "targets/app_arguments.h"

#include "base/array.h"
#include "support/test.h"

/* "?" when it is unsure, and "" when nothing is said. */
static const char *app_of(const char *command)
{
    AUTO_ARRAY const char **words = NULL;
    for (char *rest = textf("%s", command), *word; (word = strsep(&rest, " "));)
        array_push(words, word);
    const struct app_server *server = app_server_find(words[0]);
    if (!server)
        return "no server";
    char app[APP_MOST + 1] = "";
    enum app_claim claim = app_from_arguments(server, words + 1, array_length(words) - 1, app);
    return textf("%s%s", app, claim == APP_UNSURE ? "?" : "");
}

static void assert_apps(const char *const cases[][2])
{
    for (size_t i = 0; cases[i][0]; i++)
        cr_assert_str_eq(app_of(cases[i][0]), cases[i][1], "%s gave '%s'", cases[i][0],
                         app_of(cases[i][0]));
}

Test(app_arguments, only_the_module_is_taken)
{
    assert_apps((const char *const[][2]){
        {"/srv/bin/gunicorn shop.wsgi:application", "shop.wsgi"},
        {"/lib/gunicorn/__main__.py -w 4 shop -b localhost:80", "shop"},
        {"gunicorn -w4 shop:create('hunter2')", "shop"},
        {"gunicorn --preload shop:app -k a.b:Worker", "shop"},
        {"gunicorn -e KEY=hunter2 --bind=unix:socket -- shop:app", "shop"},
        {"gunicorn -b unix:site.sock --dogstatsd-tags env:prod shop.wsgi", "shop.wsgi"},
        {"gunicorn --access-logfile - shop:app --new-option key:hunter2", "shop"},
        {"gunicorn.app.wsgiapp -k uvicorn.workers.UvicornWorker api:app", "api"},
        {"uvicorn --http httptools api:app", "api"},
        {"celery worker -Ofair --without-gossip -A jobs", "jobs"},
        {"uvicorn --ssl-keyfile-password hunter2:x --factory api:make", "api"},
        {"uvicorn --ssl-keyfile-password --reload api:app", "api"},
        {"celery -b redis://:hunter2@db -A jobs.celery:app worker", "jobs.celery"},
        {"celery -q -Ajobs worker", "jobs"},
        {"celery worker -l info --app=jobs", "jobs"},
        {"celery --app jobs beat", "jobs"},
        {"/srv/celery/manage.py -A jobs", "no server"},
        {NULL},
    });
}

Test(app_arguments, a_value_is_never_taken)
{
    assert_apps((const char *const[][2]){
        {"gunicorn -c settings.py --name hunter2", ""},
        {"gunicorn -Dn hunter2", ""},
        {"gunicorn --new-flag --new-option hunter2", ""},
        {"gunicorn --new-flag shop:app", "?"},
        {"gunicorn --new-flag shop:app hunter2", "?"},
        {"gunicorn --prel shop hunter2", "?"},
        {"gunicorn -c settings.py --prel shop", "?"},
        {"gunicorn -c file:settings.py --bind unix:site.sock", ""},
        {"gunicorn --paste site.ini hunter2", "?"},
        {"gunicorn shop:create(1, hunter2 )", "?"},
        {"gunicorn postgres://me:hunter2@db", "?"},
        {"gunicorn KEY=hunter2", "?"},
        {"uvicorn --header key:hunter2", ""},
        {"celery -b -Ahunter2 worker", ""},
        {"celery --broker -Ahunter2 worker", "?"},
        {"celery -A one -A other worker", "?"},
        {"celery --application hunter2 worker", ""},
        {"celery worker -A", "?"},
        {NULL},
    });
    cr_assert_str_eq(app_of(textf("gunicorn a%0*d:app", APP_MOST, 0)), "?");
}
