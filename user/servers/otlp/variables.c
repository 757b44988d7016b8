/* Reads OTEL_EXPORTER_OTLP_*. The URL, --timeout and pybpf's own credentials win over them.
 * Messages name a variable, and never quote it. */
#include <ctype.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "servers/server.h"

#define SIGNAL_PATH "v1development/profiles"
#define DEFAULT_ENDPOINT "http://localhost:4318"
#define HEADER_NAME_CHARACTERS LETTERS DIGITS "!#$%&'*+-.^_`|~"
#define MAX_TIMEOUT (86400 * SECOND) /* stands for none, too */

struct otlp_variable {
    char name[64];
    const char *value; /* NULL when it is empty or unset */
    bool is_for_profiles;
};

/* That for profiles replaces that for all signals. */
static struct otlp_variable find(const struct server *server, const char *option)
{
    struct otlp_variable found;
    snprintf(found.name, sizeof(found.name), OTLP_VARIABLE_PREFIX "PROFILES_%s", option);
    found.is_for_profiles = auth_variable(&server->auth, found.name);
    if (!found.is_for_profiles)
        snprintf(found.name, sizeof(found.name), OTLP_VARIABLE_PREFIX "%s", option);
    found.value = auth_variable(&server->auth, found.name);
    return found;
}

static bool is(const struct otlp_variable *variable, const char *word)
{
    return variable->value && strcasecmp(variable->value, word) == 0;
}

/* As the specification wants for a value that is not understood. */
static void ignore(const struct otlp_variable *variable, const char *expected)
{
    log_warning("ignoring %s, which is not %s", variable->name, expected);
}

/* The protocol says what listens at the endpoint. Where http/json does, so does http/protobuf. */
static bool check_protocol(const struct server *server, struct error *err)
{
    struct otlp_variable protocol = find(server, "PROTOCOL");
    if (is(&protocol, "grpc")) {
        error_set(err, "%s asks for gRPC, which pybpf does not speak", protocol.name);
        return error_remedy(err, "name the receiver's HTTP port, as in otlp+http://HOST:4318");
    }
    if (protocol.value && !is(&protocol, "http/protobuf"))
        ignore(&protocol, "http/protobuf");
    return true;
}

static void append_to_path(struct server *server, const char *more)
{
    AUTO_FREE char *start = server->path;
    server->path = xasprintf("%s%s%s", start, *start ? "/" : "", more);
}

static bool read_endpoint(struct server *server, struct error *err)
{
    struct otlp_variable endpoint = find(server, "ENDPOINT");
    const char *url = endpoint.value ?: DEFAULT_ENDPOINT;
    if (!check_protocol(server, err) || !server_locate(server, endpoint.name, url, err))
        return false;
    if (!endpoint.is_for_profiles)
        append_to_path(server, SIGNAL_PATH);
    else if (text_ends_with(url, "/"))
        append_to_path(server, "");
    return true;
}

static void read_timeout(struct server *server)
{
    struct otlp_variable timeout = find(server, "TIMEOUT");
    if (!timeout.value)
        return;
    uint64_t milliseconds = MIN(strtoull(timeout.value, NULL, 10), MAX_TIMEOUT / MILLISECOND);
    if (timeout.value[strspn(timeout.value, DIGITS)])
        ignore(&timeout, "a number of milliseconds");
    else
        server->timeout = milliseconds ? milliseconds * MILLISECOND : MAX_TIMEOUT;
}

static void read_compression(struct server *server)
{
    struct otlp_variable compression = find(server, "COMPRESSION");
    server->compresses = !is(&compression, "none");
    if (compression.value && server->compresses && !is(&compression, "gzip"))
        ignore(&compression, "gzip or none");
}

static bool read_path(const struct server *server, const char *option, char **path,
                      struct error *err)
{
    struct otlp_variable file = find(server, option);
    if (*path || !file.value)
        return true;
    *path = xstrdup(file.value);
    return auth_check_value(file.name, file.value, err);
}

static bool read_certificates(struct server *server, struct error *err)
{
    struct auth *auth = &server->auth;
    if (!read_path(server, "CERTIFICATE", &auth->ca_file, err) ||
        !read_path(server, "CLIENT_CERTIFICATE", &auth->certificate_file, err) ||
        !read_path(server, "CLIENT_KEY", &auth->key_file, err))
        return false;
    if (auth->certificate_file || !auth->key_file)
        return true;
    error_set(err, "the client has a key and no certificate");
    return error_remedy(err, "set " OTLP_VARIABLE_PREFIX "CLIENT_CERTIFICATE");
}

/* In place. False for an encoded NUL. A percent sign that starts no escape stands for itself. */
static bool percent_decode(char *text)
{
    char *to = text;
    for (const char *at = text; *at; at++, to++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *to = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *to = *at;
        }
        if (!*to)
            return false;
    }
    *to = '\0';
    return true;
}

/* Whether it is for pybpf to choose. */
static bool is_our_header(const struct auth *auth, const char *name)
{
    static const char *const of_body[] = {"Content-Type", "Content-Encoding", "Content-Length",
                                          "Transfer-Encoding", "Accept-Encoding"};
    for (size_t i = 0; i < COUNT_OF(of_body); i++)
        if (strcasecmp(name, of_body[i]) == 0)
            return true;
    return strcasecmp(name, "Authorization") == 0 && (auth->token || auth->user || auth->password);
}

/* Each tenant has its own ledger, however it is named. */
static void add_header(struct auth *auth, const char *name, const char *value)
{
    if (strcasecmp(name, "X-Scope-OrgID") == 0)
        auth->tenant = auth->tenant ?: *value ? xstrdup(value) : NULL;
    else if (!is_our_header(auth, name))
        array_push(auth->headers, xasprintf("%s%s%s", name, *value ? ": " : ";", value));
}

static bool read_header(struct auth *auth, const char *variable, char *pair, struct error *err)
{
    const char *name = auth_trim(strsep(&pair, "="));
    if (!*name && !pair)
        return true;
    if (!*name || name[strspn(name, HEADER_NAME_CHARACTERS)] || !pair || !percent_decode(pair)) {
        error_set(err, "%s is not a list of headers", variable);
        return error_remedy(err, "write NAME=VALUE,NAME=VALUE, with %%2C for a comma in a value");
    }
    const char *value = auth_trim(pair);
    if (!auth_check_value(variable, value, err))
        return false;
    add_header(auth, name, value);
    return true;
}

/* Of a URL, or of the HOST:PORT that gRPC's exporters take. */
static char *host_of(const char *url)
{
    const char *slashes = strstr(url, "://"), *host = slashes ? slashes + 3 : url;
    return xasprintf("%.*s", (int)strcspn(host, *host == '[' ? "]" : ":/"), host);
}

/* Any port will do, since gRPC and HTTP have one each. A secret meant for TLS needs TLS. */
static bool stands_for(const char *endpoint, const char *origin)
{
    AUTO_FREE char *theirs = host_of(endpoint), *ours = host_of(origin);
    return strcasecmp(theirs, ours) == 0 &&
           (text_starts_with(origin, "https:") || strncasecmp(endpoint, "https:", 6) != 0);
}

/* Headers belong to the endpoints that are set beside them, in the environment or in the file. */
static bool is_for_elsewhere(const struct server *server, const struct otlp_variable *headers)
{
    static const char *const names[] = {OTLP_VARIABLE_PREFIX "PROFILES_ENDPOINT",
                                        OTLP_VARIABLE_PREFIX "ENDPOINT"};
    bool is_in_file = auth_file_variable(&server->auth, headers->name), has_endpoint = false;
    for (size_t i = 0; i < (headers->is_for_profiles ? 1 : COUNT_OF(names)); i++) {
        const char *endpoint =
            is_in_file ? auth_file_variable(&server->auth, names[i]) : getenv(names[i]);
        if (!endpoint || !*endpoint)
            continue;
        if (stands_for(endpoint, server->origin))
            return false;
        has_endpoint = true;
    }
    return has_endpoint;
}

static bool read_headers(struct server *server, struct error *err)
{
    struct otlp_variable headers = find(server, "HEADERS");
    if (headers.value && is_for_elsewhere(server, &headers)) {
        log_warning("not sending %s to %s, since the ENDPOINT beside it names another server",
                    headers.name, server->origin);
        return true;
    }
    AUTO_FREE char *list = xstrdup(headers.value ?: "");
    for (char *rest = list; rest;)
        if (!read_header(&server->auth, headers.name, strsep(&rest, ","), err))
            return false;
    return true;
}

bool otlp_configure(struct server *server, struct error *err)
{
    if (server->origin && !text_ends_with(server->path, SIGNAL_PATH))
        append_to_path(server, SIGNAL_PATH);
    if (!server->origin && !read_endpoint(server, err))
        return false;
    read_timeout(server);
    read_compression(server);
    return read_certificates(server, err) && read_headers(server, err);
}
