#include "targets/app_arguments.h"

#include "base/text.h"
#include "base/util.h"
#include "cpython/image.h"

/* A flag that is missing here costs the label when the app comes right after it, and no more. */
static const struct app_server servers[] = {
    {
        .name = "gunicorn",
        .flags = " -D -R --capture-output --casefold-http-method --daemon"
                 " --disable-redirect-access-to-syslog --do-handshake-on-connect"
                 " --enable-backlog-metric --enable-stdio-inheritance --initgroups --log-syslog"
                 " --no-control-socket --no-sendfile --permit-obsolete-folding"
                 " --permit-unconventional-http-method --permit-unconventional-http-version"
                 " --preload --reload --reuse-port --spew --strip-header-spaces"
                 " --suppress-ragged-eofs ",
        .valued = "bcegkmnptuw",
        .override = "--paste",
        .module = "__config__",
        .name_in_module = "wsgi_app",
    },
    {
        .name = "uvicorn",
        .flags = " --access-log --date-header --factory --http2 --no-access-log --no-date-header"
                 " --no-proxy-headers --no-server-header --no-use-colors --proxy-headers --reload"
                 " --reset-contextvars --server-header --use-colors ",
        .valued = "",
        .variable = "UVICORN_APP",
    },
    {
        .name = "celery",
        .option = "--app",
        .letter = 'A',
        .flags = " -B -C -E -q --beat --no-color --quiet --skip-checks --task-events ",
        .valued = "AbcflnPQ",
        .variable = "CELERY_APP",
    },
};

const char *program_in_arguments(const char *arguments, size_t size)
{
    /* Anything else embeds Python or has rewritten its arguments, which then mean nothing. */
    if (!py_names_interpreter(text_base_name(arguments)) || strchr(arguments, ' '))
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
        if (text_equal(text_base_name(program), servers[i].name) || text_ends_with(program, main))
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

static bool is_flag(const struct app_server *server, const char *word)
{
    char spaced[64];
    return (size_t)snprintf(spaced, sizeof(spaced), " %s ", word) < sizeof(spaced) &&
           !strchr(word, ' ') && strstr(server->flags, spaced);
}

/* Whether the word after this one may be its value. */
static bool may_take_next(const struct app_server *server, const char *word)
{
    if (word[0] != '-' || !word[1] || is_flag(server, word))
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
static bool may_be_app(const struct app_server *server, const char *reference)
{
    char app[APP_MOST + 1];
    return server->option || (strchr(reference, ':') && app_from_reference(reference, app));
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
        if (i && may_take_next(server, words[i - 1]))
            has_doubt |= may_be_app(server, reference);
        else if (named)
            return APP_UNSURE;
        else
            named = reference;
    }
    if (!named)
        return has_doubt ? APP_UNSURE : APP_UNSAID;
    /* An option may be repeated, and the last counts. */
    return !(server->option && has_doubt) && app_from_reference(named, app) ? APP_NAMED
                                                                            : APP_UNSURE;
}
