/* The kinds of server, and their URLs. */
#include "servers/server.h"

#include <sys/random.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "servers/canceller.h"
#include "store/merge.h"
#include "store/sums.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define DEFAULT_TIMEOUT (30 * SECOND)
#define QUERY_TIMEOUT (600 * SECOND)

static const struct server_kind kinds[] = {
    {"ClickHouse", "clickhouse", ":8123", ":8443", .has_database = true, .push = clickhouse_push,
     .reader = &clickhouse_reader},
    {"Pyroscope", "pyroscope", ":4040", "", .push = pyroscope_push},
    {"an OTLP receiver", "otlp", ":4318", "", .configure = otlp_configure, .push = otlp_push},
};

char *server_url_forms(const char *separator)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        fprintf(out, "%s%s+http[s]://HOST:PORT%s", i ? separator : "", kinds[i].scheme,
                kinds[i].has_database ? "/DATABASE" : "");
        if (kinds[i].configure)
            fprintf(out, "%s%s", separator, kinds[i].scheme);
    }
    return text_buffer_close(&buffer);
}

/* Errors never quote the URL, in case it holds a secret. */
static bool refuse_url(const char *reason, struct error *err)
{
    AUTO_FREE char *forms = server_url_forms(" or ");
    error_set(err, "the server's URL %s", reason);
    return error_remedy(err, "write %s", forms);
}

static bool check_path(const struct server *server, struct error *err)
{
    const char *path = server->path;
    if (!server->kind->has_database)
        return !path[strspn(path, ALPHANUMERIC "_-./~")] ||
               refuse_url("has a query, or an unusual character in its path", err);
    /* This is the one name that is written into SQL. */
    return (*path && !path[strspn(path, ALPHANUMERIC "_-")]) ||
           refuse_url("must end in a database name of letters, digits, '_' and '-'", err);
}

static bool is_http(const char *url)
{
    return text_starts_with(url, "http://") || text_starts_with(url, "https://");
}

/* `url` is_http. `port` is for one that has none. */
static bool split_url(struct server *server, const char *url, const char *port, struct error *err)
{
    const char *host = strstr(url, "//") + 2;
    const char *end = host + strspn(host, ALPHANUMERIC "_-.:[]");
    if (end == host || (*end && *end != '/'))
        return refuse_url("has no valid host", err);

    bool has_port = end[-1] != ']' && memchr(host, ':', end - host);
    server->origin = xasprintf("%.*s%s", (int)(end - url), url, has_port ? "" : port);
    server->path = xstrdup(end + strspn(end, "/"));
    while (text_ends_with(server->path, "/"))
        server->path[strlen(server->path) - 1] = '\0';
    return check_path(server, err);
}

bool server_locate(struct server *server, const char *name, const char *url, struct error *err)
{
    if (is_http(url) && !strchr(url, '@') && split_url(server, url, "", err))
        return true;
    error_set(err, "%s is not a plain http or https URL", name);
    return error_remedy(err, "write http[s]://HOST:PORT/PATH, without credentials or a query");
}

static bool parse_url(struct server *server, const char *url, struct error *err)
{
    if (strchr(url, '@')) {
        error_set(err, "the server's URL holds credentials, which every user could read there");
        return error_remedy(err, "set PYBPF_USER and PYBPF_PASSWORD in the environment, or in a "
                                 "file named by --credentials");
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        server->kind = &kinds[i];
        if (!text_starts_with(url, kinds[i].scheme))
            continue;
        const char *rest = url + strlen(kinds[i].scheme);
        if (!*rest && kinds[i].configure)
            return true;
        const char *port =
            text_starts_with(rest, "+https") ? kinds[i].https_port : kinds[i].http_port;
        if (*rest == '+' && is_http(rest + 1))
            return split_url(server, rest + 1, port, err);
    }
    return refuse_url("has an unknown scheme", err);
}

struct server *server_create(const char *url, const char *credentials, struct error *err)
{
    AUTO(server_destroyp) struct server *server = xcalloc(1, sizeof(*server));
    server->timeout = DEFAULT_TIMEOUT;
    if (!parse_url(server, url, err) || !auth_init(&server->auth, credentials, err))
        return NULL;
    if (server->kind->configure && !server->kind->configure(server, err))
        return NULL;
    server->destination =
        (struct destination){xasprintf("%s/%s", server->origin, server->path), server->auth.tenant};
    return TAKE(server);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    auth_deinit(&server->auth);
    free(server->origin);
    free(server->path);
    free(server->destination.address);
    free(server);
}

static uint64_t id_of_url(const char *url)
{
    AUTO(server_destroyp) struct server *server = server_create(url, NULL, &(struct error){0});
    const char *name = server ? server->destination.address : url;
    return hash_bytes(name, strlen(name));
}

struct server_reading {
    struct server *server;
    const struct server_reader *reader;
    struct canceller canceller;
};

static bool reading_start(struct server_reading *reading, const char *url,
                          const struct selection *selection, struct error *err)
{
    struct server *server = reading->server = server_create(url, selection->credentials, err);
    if (!server)
        return false;
    reading->reader = server->kind->reader;
    if (!reading->reader) {
        error_set(err, "pybpf only writes to %s", server->kind->name);
        return error_remedy(err, "export a pprof file from it, and read that");
    }
    server->timeout = QUERY_TIMEOUT;
    if (getrandom(&server->query_tag, sizeof(server->query_tag), GRND_NONBLOCK) > 0)
        canceller_start(&reading->canceller, server);
    return true;
}

static void reading_end(struct server_reading *reading)
{
    canceller_stop(&reading->canceller);
    server_destroy(reading->server);
}

static bool load_url(const char *url, struct merge *merge, const uint64_t *counted, uint64_t **ids,
                     struct error *err)
{
    AUTO(reading_end) struct server_reading reading = {0};
    return reading_start(&reading, url, merge->selection, err) &&
           reading.reader->load(reading.server, merge, counted, ids, err);
}

static bool sum_url(const char *url, struct sums *sums, const uint64_t *counted, uint64_t **ids,
                    struct error *err)
{
    AUTO(reading_end) struct server_reading reading = {0};
    return reading_start(&reading, url, sums_query(sums)->selection, err) &&
           reading.reader->sum(reading.server, sums, counted, ids, err);
}

static bool list_keys_of_url(const char *url, const struct selection *selection,
                             struct interner *keys, struct error *err)
{
    AUTO(reading_end) struct server_reading reading = {0};
    return reading_start(&reading, url, selection, err) &&
           reading.reader->list_keys(reading.server, selection, keys, err);
}

static bool find_arrivals_of_url(const char *url, const struct selection *selection,
                                 struct arrivals *arrivals, struct error *err)
{
    AUTO(reading_end) struct server_reading reading = {0};
    return reading_start(&reading, url, selection, err) &&
           reading.reader->find_arrivals(reading.server, selection, arrivals, err);
}

const struct remote server_remote = {id_of_url, load_url, sum_url, list_keys_of_url,
                                     find_arrivals_of_url};
