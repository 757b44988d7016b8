/* Takes server URLs apart. */
#include "servers/server.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define DEFAULT_TIMEOUT (30 * SECOND)

static const struct scheme {
    const char *prefix;
    enum server_kind kind;
    const char *default_port;
} schemes[] = {
    {"clickhouse+http://", SERVER_CLICKHOUSE, ":8123"},
    {"clickhouse+https://", SERVER_CLICKHOUSE, ":8443"},
    {"pyroscope+http://", SERVER_PYROSCOPE, ":4040"},
    {"pyroscope+https://", SERVER_PYROSCOPE, ""},
};

bool server_is_url(const char *source)
{
    return text_starts_with(source + strspn(source, ALPHANUMERIC "+"), "://");
}

/* Errors never quote the URL, in case it holds a secret. */
static bool refuse_url(const char *reason, struct error *err)
{
    error_set(err, "the server's URL %s", reason);
    return error_remedy(err, "write clickhouse+http[s]://HOST:PORT/DATABASE or "
                             "pyroscope+http[s]://HOST:PORT");
}

static bool check_path(const struct server *server, struct error *err)
{
    const char *path = server->path;
    if (server->kind == SERVER_PYROSCOPE)
        return !path[strspn(path, ALPHANUMERIC "_-./~")] ||
               refuse_url("has a query, or an unusual character in its path", err);
    /* This is the one name that is written into SQL. */
    return (*path && !path[strspn(path, ALPHANUMERIC "_-")]) ||
           refuse_url("must end in a database name of letters, digits, '_' and '-'", err);
}

static bool split_url(struct server *server, const struct scheme *scheme, const char *url,
                      struct error *err)
{
    const char *host = url + strlen(scheme->prefix);
    const char *end = host + strspn(host, ALPHANUMERIC "_-.:[]");
    if (end == host || (*end && *end != '/'))
        return refuse_url("has no valid host", err);

    const char *start = strchr(url, '+') + 1;
    bool has_port = end[-1] != ']' && memchr(host, ':', end - host);
    server->kind = scheme->kind;
    server->origin =
        xasprintf("%.*s%s", (int)(end - start), start, has_port ? "" : scheme->default_port);
    server->path = xstrdup(end + strspn(end, "/"));
    while (text_ends_with(server->path, "/"))
        server->path[strlen(server->path) - 1] = '\0';
    return check_path(server, err);
}

static bool parse_url(struct server *server, const char *url, struct error *err)
{
    if (strchr(url, '@')) {
        error_set(err, "the server's URL holds credentials, which every user could read there");
        return error_remedy(err, "set PYBPF_USER and PYBPF_PASSWORD in the environment, or in a "
                                 "file named by --credentials");
    }
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (text_starts_with(url, schemes[i].prefix))
            return split_url(server, &schemes[i], url, err);
    return refuse_url("has an unknown scheme", err);
}

struct server *server_create(const char *url, const char *credentials, struct error *err)
{
    AUTO(server_destroyp) struct server *server = xcalloc(1, sizeof(*server));
    server->timeout = DEFAULT_TIMEOUT;
    if (!parse_url(server, url, err) || !credentials_init(&server->credentials, credentials, err))
        return NULL;
    return TAKE(server);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    credentials_deinit(&server->credentials);
    free(server->origin);
    free(server->path);
    free(server);
}
