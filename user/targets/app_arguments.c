#include "targets/app_arguments.h"

#include "base/text.h"
#include "base/util.h"
#include "cpython/image.h"

/* A flag that is missing here costs the label when the app comes right after it, and no more. */
static const struct app_server servers[] = {
    {
        .name = "gunicorn",
        .alias = "gunicorn.app.wsgiapp",
        .flags = " -D -R --capture-output --casefold-http-method --daemon"
                 " --disable-redirect-access-to-syslog --do-handshake-on-connect"
                 " --enable-backlog-metric --enable-stdio-inheritance --initgroups --log-syslog"
                 " --no-control-socket --no-sendfile --permit-obsolete-folding"
                 " --permit-unconventional-http-method --permit-unconventional-http-version"
                 " --preload --reload --reuse-port --spew --strip-header-spaces"
                 " --suppress-ragged-eofs ",
        .valued = "bcegkmnptuw",
        .confused = " --access-logformat --bind --ciphers --config --dirty-app --dogstatsd-tags"
                    " --forwarded-allow-ips --log-syslog-prefix --logger-class --name"
                    " --proxy-allow-from --statsd-host --statsd-prefix --worker-class ",
        .override = "--paste",
        .module = "__config__",
        .name_in_module = "wsgi_app",
    },
    {
        .name = "uvicorn",
        .alias = "uvicorn.main",
        .flags = " --access-log --date-header --factory --http2 --no-access-log --no-date-header"
                 " --no-proxy-headers --no-server-header --no-use-colors --proxy-headers --reload"
                 " --reset-contextvars --server-header --use-colors ",
        .valued = "",
        .confused = " --forwarded-allow-ips --header --host --http --loop --ssl-ciphers"
                    " --ssl-keyfile-password --ws ",
        .variable = "UVICORN_APP",
    },
    {
        .name = "celery",
        .option = "--app",
        .letter = 'A',
        .flags = " -B -C -D -E -q --beat --detach --events --no-color --purge --quiet --skip-checks"
                 " --task-events --without-gossip --without-heartbeat --without-mingle ",
        .valued = "AbcfIlnOPQSsX",
        .confused = "",
        .variable = "CELERY_APP",
    },
};

bool arguments_are_pythons(const char *arguments)
{
    return py_names_interpreter(text_base_name(arguments)) && !strchr(arguments, ' ');
}

const char *program_in_arguments(const char *arguments, size_t size)
{
    if (!arguments_are_pythons(arguments))
        return NULL;
    const char *end = arguments + size;
    for (const char *word = arguments + strlen(arguments) + 1; word < end;
         word += strlen(word) + 1) {
        if (word[0] != '-')
            return word;
        if (text_equal(word, "--"))
            continue;
        const char *flag = word[1] == '-' ? NULL : strpbrk(word, "cmWXQ");
        const char *next = word + strlen(word) + 1;
        if (!word[1] || (flag && *flag == 'c'))
            return NULL;
        if (flag && *flag == 'm')
            return flag[1] ? flag + 1 : next < end ? next : NULL;
        if (next < end && ((flag && !flag[1]) || text_equal(word, "--check-hash-based-pycs")))
            word = next;
    }
    return NULL;
}

/* Under -m, sys.argv has the path of the package's __main__.py. */
const struct app_server *app_server_find(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        char main[32];
        snprintf(main, sizeof(main), "/%s/__main__.py", servers[i].name);
        if (text_equal(text_base_name(program), servers[i].name) || text_ends_with(program, main) ||
            (servers[i].alias && text_equal(program, servers[i].alias)))
            return &servers[i];
    }
    return NULL;
}

static bool starts_name(char character)
{
    return character && strchr(LETTERS "_", character);
}

bool app_from_reference(const char *reference, char app[APP_MOST + 1])
{
    size_t length = strspn(reference, LETTERS DIGITS "_.-");
    const char *rest = reference + length;
    if (!starts_name(*reference) || length > APP_MOST ||
        (*rest && (*rest != ':' || !starts_name(rest[1]))))
        return false;
    snprintf(app, APP_MOST + 1, "%.*s", (int)length, reference);
    return true;
}

/* With an `ending` of "", the start of an option counts too. */
static bool is_listed(const char *options, const char *word, const char *ending)
{
    char spaced[64];
    return (size_t)snprintf(spaced, sizeof(spaced), " %s%s", word, ending) < sizeof(spaced) &&
           !strchr(word, ' ') && strstr(options, spaced);
}

static bool takes_next(const struct app_server *server, const char *word)
{
    return (word[0] == '-' && strlen(word) == 2 && strchr(server->valued, word[1])) ||
           is_listed(server->confused, word, " ");
}

/* Whether the word after this one may be its value. */
static bool may_take_next(const struct app_server *server, const char *word)
{
    if (word[0] != '-' || !word[1] || is_listed(server->flags, word, " "))
        return false;
    if (word[1] == '-')
        return word[2] && !strchr(word, '=');
    return !word[2] || !strchr(server->valued, word[1]);
}

static bool would_name_app(const struct app_server *server, const char *word)
{
    if (!server->option)
        return word[0] != '-';
    if (word[0] == '-' && word[1] == server->letter)
        return true;
    return text_starts_with(word, server->option) && strcspn(word, "=") == strlen(server->option);
}

/* What such a word names. `next` is "" after the last. */
static const char *reference_at(const struct app_server *server, const char *word, const char *next)
{
    if (!server->option)
        return word;
    if (word[1] == server->letter)
        return word[2] ? word + 2 : next;
    const char *rest = word + strlen(server->option);
    return *rest ? rest + 1 : next;
}

/* After a flag that we do not know, the app looks like a value. Most values do not look like it. */
static bool may_be_app(const struct app_server *server, const char *before, const char *reference)
{
    char app[APP_MOST + 1];
    if (takes_next(server, before))
        return false;
    return server->option || ((strchr(reference, ':') || is_listed(server->flags, before, "")) &&
                              app_from_reference(reference, app));
}

enum app_claim app_from_arguments(const struct app_server *server, const char *const *words,
                                  size_t count, char app[APP_MOST + 1])
{
    const char *named = NULL;
    bool has_doubt = false;
    for (size_t i = 0; i < count; i++) {
        if (server->override && text_starts_with(words[i], server->override))
            return APP_UNSURE;
        if (!would_name_app(server, words[i]))
            continue;
        const char *reference = reference_at(server, words[i], i + 1 < count ? words[i + 1] : "");
        /* Of operands the first counts, and of an option that is repeated the last. */
        if (i && may_take_next(server, words[i - 1]))
            has_doubt |= (server->option || !named) && may_be_app(server, words[i - 1], reference);
        else if (named)
            return APP_UNSURE;
        else
            named = reference;
    }
    if (!named && !has_doubt)
        return APP_UNSAID;
    return !has_doubt && app_from_reference(named, app) ? APP_NAMED : APP_UNSURE;
}
