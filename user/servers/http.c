/* Runs curl without a shell. Its settings, secrets among them, reach it through a descriptor. */
#include "servers/http.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <zlib.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "store/dates.h"

#define MAX_RESPONSE_SIZE (1024 * MIB)
#define READ_SIZE (64 * KIB)
#define STATUS_DIGITS 3
#define MAX_TRIES 4
#define FIRST_PAUSE (250 * MILLISECOND)
#define MAX_WAIT (30 * SECOND) /* for a Retry-After */
#define BODY_FD 3
#define BODY_PATH "/dev/fd/3"
#define HEADERS_FD 4
#define HEADERS_PATH "/dev/fd/4"
#define MAX_QUOTED 400

/* What curl is given to read and write. All but the pipe are files in memory, so nothing can
 * deadlock. */
struct channels {
    FILE *config;
    FILE *body;
    FILE *messages;
    FILE *headers;
    int answer[2];
};

static FILE *memory_file(void)
{
    int fd = memfd_create("pybpf", MFD_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

static void channels_deinit(struct channels *channels)
{
    cleanup_fclose(&channels->config);
    cleanup_fclose(&channels->body);
    cleanup_fclose(&channels->messages);
    cleanup_fclose(&channels->headers);
    cleanup_close(&channels->answer[0]);
    cleanup_close(&channels->answer[1]);
}

static void put_setting(FILE *config, const char *name, const char *prefix, const char *value)
{
    if (!value)
        return;
    AUTO_FREE char *whole = xasprintf("%s%s", prefix, value);
    fprintf(config, "%s = \"", name);
    for (const char *at = whole; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', config);
        fputc(*at, config);
    }
    fputs("\"\n", config);
}

/* After a bare colon, curl expects a password. */
static void put_certificate(FILE *config, const char *path)
{
    if (!path)
        return;
    AUTO_ARRAY char *escaped = NULL;
    for (; *path; path++) {
        if (*path == ':' || *path == '\\')
            array_push(escaped, '\\');
        array_push(escaped, *path);
    }
    array_push(escaped, '\0');
    put_setting(config, "cert", "", escaped);
}

static void put_auth(FILE *config, const struct auth *auth)
{
    put_setting(config, "header", "Authorization: Bearer ", auth->token);
    put_setting(config, "header", "X-Scope-OrgID: ", auth->tenant);
    array_each(header, auth->headers)
        put_setting(config, "header", "", *header);
    put_setting(config, "cacert", "", auth->ca_file);
    put_certificate(config, auth->certificate_file);
    put_setting(config, "key", "", auth->key_file);
    if (auth->user || auth->password) {
        AUTO_FREE char *user = xasprintf("%s:", auth->user ? auth->user : "default");
        put_setting(config, "user", user, auth->password ? auth->password : "");
    }
}

static void put_config(FILE *config, const struct server *server,
                       const struct http_request *request)
{
    uint64_t milliseconds = MAX(server->timeout / MILLISECOND, 1);
    fputs("silent\nshow-error\ngloboff\nconnect-timeout = 10\n", config);
    fprintf(config, "max-time = %" PRIu64 ".%03" PRIu64 "\n", milliseconds / 1000,
            milliseconds % 1000);
    put_setting(config, "url", server->origin, request->target);
    put_setting(config, "data-binary", "@", BODY_PATH);
    put_setting(config, "dump-header", "", HEADERS_PATH);
    put_setting(config, "write-out", "", "%{http_code}");
    put_setting(config, "user-agent", "pybpf/", PYBPF_VERSION);
    put_setting(config, "header",
                "Content-Type: ", request->content_type ?: "application/octet-stream");
    put_setting(config, "header", "", "Expect:");
    put_setting(config, "header", "", request->compress ? "Content-Encoding: gzip" : NULL);
    put_auth(config, &server->auth);
}

static bool put_body(FILE *file, const struct http_request *request)
{
    gzFile out = gzdopen(dup(fileno(file)), request->compress ? "w" : "wT");
    if (!out)
        return false;
    size_t written = gzfwrite(request->body, 1, request->body_size, out);
    return gzclose(out) == Z_OK && written == request->body_size;
}

static bool channels_fill(struct channels *channels, const struct server *server,
                          const struct http_request *request)
{
    channels->config = memory_file();
    channels->body = memory_file();
    channels->messages = memory_file();
    channels->headers = memory_file();
    if (!channels->config || !channels->body || !channels->messages || !channels->headers ||
        pipe2(channels->answer, O_CLOEXEC) < 0)
        return false;
    put_config(channels->config, server, request);
    return put_body(channels->body, request) && fseek(channels->config, 0, SEEK_SET) == 0;
}

/* Gives an array. Before 7.87, curl reads numbers by the locale, and takes one that it cannot read
 * for no time limit at all. */
static char **environment_in_c_locale(void)
{
    char **variables = NULL;
    for (char **variable = environ; *variable; variable++)
        if (!text_starts_with(*variable, "LC_ALL="))
            array_push(variables, *variable);
    array_push(variables, "LC_ALL=C");
    array_push(variables, NULL);
    return variables;
}

static bool start_curl(const struct channels *channels, pid_t *pid, struct error *err)
{
    /* -q keeps a .curlrc from switching verification off or redirects on. */
    char *const argv[] = {"curl", "-q", "--config", "-", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(channels->config), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channels->answer[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(channels->messages), STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(channels->body), BODY_FD);
    posix_spawn_file_actions_adddup2(&actions, fileno(channels->headers), HEADERS_FD);
    AUTO_ARRAY char **environment = environment_in_c_locale();
    int code = posix_spawnp(pid, argv[0], &actions, NULL, argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    if (!code)
        return true;
    error_set_errno(err, code, "cannot run curl");
    return error_remedy(err, "install curl, which pybpf uses to reach servers");
}

/* False when there is too much. */
static bool read_answer(int fd, char **body)
{
    while (array_length(*body) <= MAX_RESPONSE_SIZE) {
        size_t used = array_length(*body);
        char *room = array_extend(*body, READ_SIZE);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
        array_resize(*body, used + MAX(got, 0));
        if (got <= 0)
            return true;
    }
    return false;
}

/* curl writes the status after the body. */
static void split_status(struct http_response *response)
{
    size_t length = array_length(response->body);
    size_t size = length - MIN(length, STATUS_DIGITS);
    array_push(response->body, '\0');
    response->status = (int)strtol(response->body + size, NULL, 10);
    response->body[size] = '\0';
    array_resize(response->body, size);
}

/* A proxy's answer to CONNECT, or an interim one, may come before the server's own. */
static void read_last_headers(FILE *file, char **headers)
{
    for (char line[4 * KIB]; fgets(line, sizeof(line), file);) {
        if (text_starts_with(line, "HTTP/"))
            array_clear(*headers);
        size_t length = strlen(line);
        if (length && array_length(*headers) < MIB)
            memcpy(array_extend(*headers, length), line, length);
    }
    array_push(*headers, '\0');
    (void)array_pop(*headers);
}

static bool explain_curl(const struct server *server, FILE *messages, int status, struct error *err)
{
    enum {
        BAD_CERTIFICATE = 60,
        BAD_CA_FILE = 77,
        BAD_OWN_CERTIFICATE = 58,
        BAD_HANDSHAKE = 35
    };
    char message[256] = "curl failed";
    if (fseek(messages, 0, SEEK_SET) == 0 && fgets(message, sizeof(message), messages))
        message[strcspn(message, "\n")] = '\0';
    error_set(err, "no answer from %s: %s", server->origin, message);
    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (code == BAD_CERTIFICATE || code == BAD_CA_FILE)
        return error_remedy(err, "set PYBPF_CA_FILE to the certificate of the server's authority");
    /* Under TLS 1.3, a server refuses ours only after the handshake. */
    if (code == BAD_OWN_CERTIFICATE || (strstr(message, "alert") && strstr(message, "certificate")))
        return error_remedy(err, "give the client's certificate and its key as PEM files");
    if (code == BAD_HANDSHAKE)
        return error_remedy(err, "check that the server speaks TLS on this port");
    /* So curl calls an answer that has no status line. */
    if (strstr(message, "HTTP/0.9"))
        return error_remedy(err, "give the server's HTTP port; this one speaks gRPC, or another "
                                 "protocol");
    err->code = EAGAIN;
    return false;
}

static bool exchange(const struct server *server, const struct http_request *request,
                     struct http_response *response, struct error *err)
{
    AUTO(channels_deinit) struct channels channels = {.answer = {-1, -1}};
    pid_t pid;
    response->status = 0;
    response->retry_after = 0;
    array_free(response->headers);
    array_clear(response->body);
    if (!channels_fill(&channels, server, request))
        return error_set_errno(err, errno, "cannot prepare a request");
    if (!start_curl(&channels, &pid, err))
        return false;

    cleanup_close(&channels.answer[1]);
    bool whole = read_answer(channels.answer[0], &response->body);
    if (!whole)
        kill(pid, SIGKILL);
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (!whole) {
        error_set(err, "the answer from %s is over the limit of 1 GiB", server->origin);
        return error_remedy(err, "select less, with --since, --until or --where");
    }
    if (status != 0)
        return explain_curl(server, channels.messages, status, err);
    split_status(response);
    read_last_headers(channels.headers, &response->headers);
    return true;
}

const char *http_header(const struct http_response *response, const char *start)
{
    for (const char *at = response->headers; at && (at = strchr(at, '\n'));) {
        if (strncasecmp(++at, start, strlen(start)) == 0) {
            at += strlen(start);
            return at + strspn(at, " \t");
        }
    }
    return NULL;
}

bool http_has_type(const struct http_response *response, const char *type)
{
    const char *given = http_header(response, "Content-Type:");
    return given && text_is_word(given, strcspn(given, "; \r\n"), type);
}

bool http_quote(const struct server *server, int status, const char *text, struct error *err)
{
    AUTO_FREE char *line = xasprintf("%.*s", (int)strcspn(text, "\r\n"), text);
    auth_redact(&server->auth, line);
    return error_set(err, "%s answered %d: %.*s", server->origin, status, MAX_QUOTED,
                     *line ? line : "(no text)");
}

bool http_refuse_stranger(const struct server *server, const struct http_response *response,
                          struct error *err)
{
    http_quote(server, response->status, response->body, err);
    error_prefix(err, "this is not what %s answers", server->kind->name);
    return error_remedy(err, "check the URL, and that any proxy lets pybpf in and passes on the "
                             "server's headers");
}

static bool explain_status(const struct server *server, const struct http_response *response,
                           struct error *err)
{
    int status = response->status;
    http_quote(server, status, response->body, err);
    if (status == 401 || status == 403)
        return error_remedy(err, "check PYBPF_USER and PYBPF_PASSWORD, or PYBPF_TOKEN, and "
                                 "PYBPF_TENANT");
    if (status / 100 == 3)
        return error_remedy(err, "give the final URL; pybpf follows no redirect");
    if (status == 408 || status == 429 || status >= 500)
        err->code = EAGAIN;
    return false;
}

uint64_t http_retry_after(const struct http_response *response)
{
    const char *header = http_header(response, "Retry-After:") ?: "";
    AUTO_FREE char *value = xasprintf("%.*s", (int)strcspn(header, "\r\n"), header);
    if (!value[strspn(value, DIGITS " \t")])
        return MIN(strtoull(value, NULL, 10), UINT32_MAX) * SECOND;
    uint64_t now = clock_unix(), end;
    return date_parse(value, now, &end, &(struct error){0}) && end > now ? end - now : 0;
}

bool http_post(const struct server *server, const struct http_request *request,
               struct http_response *response, struct error *err)
{
    for (int tries = 1;; tries++) {
        if (!exchange(server, request, response, err))
            return false;
        if (response->status == 200)
            return true;
        bool is_busy = response->status == 429 || response->status == 503;
        response->retry_after = is_busy ? http_retry_after(response) : 0;
        if (!is_busy || request->is_impatient || tries == MAX_TRIES ||
            response->retry_after > MIN(server->timeout, MAX_WAIT))
            return explain_status(server, response, err);
        log_detail("%s answered %d; trying again", server->origin, response->status);
        /* The jitter keeps a fleet's hosts from coming back together. */
        uint64_t pause = FIRST_PAUSE << (tries - 1);
        clock_sleep(MAX(pause, response->retry_after) + clock_now() % pause);
    }
}

void http_response_deinit(struct http_response *response)
{
    array_free(response->headers);
    array_free(response->body);
}
