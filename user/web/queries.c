/* A child writes its whole reply to a pipe, and the pipe's end tells that it is gone. So the server
 * waits for none until it stops, not even for one that a dead disk keeps from dying. */
#include "web/queries.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/util.h"

#define MOST_RUNNING 8
#define MOST_PENDING 24
#define MOST_REPLY_BYTES (256 * MIB)
#define PATIENCE_SECONDS (24 * 3600)
#define REPLY_FD 3
#define HTTP_UNPROCESSABLE 422

static const struct {
    int status;
    const char *type;
} replies[] = {
    [REPLY_JSON] = {HTTP_OK, "application/json"},
    [REPLY_PROFILE] = {HTTP_OK, "application/octet-stream"},
    [REPLY_MISUSED] = {HTTP_BADREQUEST, "text/plain; charset=utf-8"},
    [REPLY_FAILED] = {HTTP_UNPROCESSABLE, "text/plain; charset=utf-8"},
};

/* Comes before the body, in the pipe. */
struct reply_head {
    size_t kind, size;
};

struct query {
    struct queries *queries;
    struct evhttp_request *request; /* NULL once it has been answered */
    struct event *departure;        /* likewise */
    char *route;
    struct evkeyvalq pairs;
    struct parameter *parameters; /* array: the same */
    pid_t pid;                    /* also its process group; 0 until it starts */
    struct event *readable;
    struct evbuffer *reply;
};

static _Noreturn void child_reply(enum reply_kind kind, const char *body, size_t size)
{
    struct reply_head head = {kind, size};
    _exit(write_fully(REPLY_FD, &head, sizeof(head)) || write_fully(REPLY_FD, body, size));
}

static _Noreturn void child_fail(enum reply_kind kind, const struct error *err)
{
    struct error_line line = error_line(err);
    child_reply(kind, line.text, strlen(line.text));
}

static void child_run_short(const struct error *err)
{
    struct error advised = *err;
    if (getpid() != getpgrp()) /* one that the query forked, and can do without */
        _exit(1);
    if (err->code == ENOMEM)
        error_remedy(&advised, "select less, or raise --max-memory");
    child_fail(REPLY_FAILED, &advised);
}

static void end_group(UNUSED int number)
{
    kill(0, SIGKILL);
}

/* The signal at the parent's death reaches only us, so it is one that we can pass on to curl. */
static void child_tie_to(pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    if (setpgid(0, 0) < 0)
        _exit(1);
    signal(SIGTERM, end_group);
    signal(SIGPIPE, end_group);
    signal(SIGTTOU, SIG_IGN); /* -v writes to the terminal */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        _exit(1);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void child_limit_memory(UNUSED uint64_t bytes)
{
#ifndef __SANITIZE_ADDRESS__ /* whose shadow counts as data */
    struct rlimit limit;
    if (getrlimit(RLIMIT_DATA, &limit) == 0 && bytes < limit.rlim_cur)
        setrlimit(RLIMIT_DATA, &(struct rlimit){bytes, limit.rlim_max});
#endif
}

static _Noreturn void child_main(const struct query *query, pid_t parent, int pipe_end)
{
    struct query_handler *handler = query->queries->handler;
    child_tie_to(parent);
    /* A socket that stayed open here would hide its closing from the browser. */
    if (dup2(pipe_end, REPLY_FD) < 0 || fcntl(REPLY_FD, F_SETFD, FD_CLOEXEC) < 0)
        _exit(1);
    closefrom(REPLY_FD + 1);
    shortage_set_ending(child_run_short);
    child_limit_memory(handler->max_memory);

    struct error err;
    struct text_buffer body;
    enum reply_kind kind =
        handler->answer(handler, query->route, query->parameters, text_buffer_open(&body), &err);
    text_buffer_close(&body);
    if (replies[kind].status == HTTP_OK && body.size > MOST_REPLY_BYTES) {
        error_set(&err, "the answer is over the limit of %zu MiB; select less",
                  MOST_REPLY_BYTES / MIB);
        kind = REPLY_FAILED;
    }
    if (replies[kind].status != HTTP_OK)
        child_fail(kind, &err);
    child_reply(kind, body.text, body.size);
}

static void stop_watching(struct query *query)
{
    if (query->departure)
        event_free(TAKE(query->departure));
}

/* Also frees a request whose connection has ended. */
static void send_reply(struct query *query, int status)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(query->request);
    stop_watching(query);
    if (connection) {
        evhttp_connection_set_closecb(connection, NULL, NULL);
        evhttp_connection_set_timeout(connection, query->queries->idle_seconds);
    }
    evhttp_send_reply(TAKE(query->request), status, NULL, NULL);
}

static void refuse(struct query *query, int status, const char *reason)
{
    if (!query->request)
        return;
    evbuffer_add_printf(evhttp_request_get_output_buffer(query->request), "%s", reason);
    send_reply(query, status);
}

/* Gives its status. Until it is waited for, no other group can have its id. */
static int reap(struct query *query)
{
    int status = 0;
    kill(-query->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(query->pid, &status, 0));
    return status;
}

static void forget(struct query *query)
{
    struct queries *queries = query->queries;
    for (size_t i = array_length(queries->pending); i-- > 0;)
        if (queries->pending[i] == query)
            stbds_arrdel(queries->pending, i);
    if (query->readable) {
        int fd = event_get_fd(query->readable);
        event_free(query->readable);
        close(fd);
    }
    if (query->reply)
        evbuffer_free(query->reply);
    evhttp_clear_headers(&query->pairs);
    array_free(query->parameters);
    free(query->route);
    free(query);
}

static void pass_on(struct query *query, int status)
{
    struct reply_head head;
    if (evbuffer_remove(query->reply, &head, sizeof(head)) != sizeof(head) ||
        head.size != evbuffer_get_length(query->reply)) {
        AUTO_FREE char *reason =
            xasprintf("the query was ended by %s",
                      WIFSIGNALED(status) ? signal_name(WTERMSIG(status)).text : "an error");
        refuse(query, HTTP_UNPROCESSABLE, reason);
        return;
    }
    struct evkeyvalq *headers = evhttp_request_get_output_headers(query->request);
    evhttp_add_header(headers, "Content-Type", replies[head.kind].type);
    if (head.kind == REPLY_PROFILE)
        evhttp_add_header(headers, "Profile-Version", "1");
    evbuffer_add_buffer(evhttp_request_get_output_buffer(query->request), query->reply);
    send_reply(query, replies[head.kind].status);
}

static void start_waiting(struct queries *queries);

static void on_readable(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct query *query = context;
    struct queries *queries = query->queries;
    int got = evbuffer_read(query->reply, fd, -1);
    if (got > 0 || (got < 0 && errno == EINTR))
        return;
    int status = reap(query);
    if (query->request)
        pass_on(query, status);
    forget(query);
    start_waiting(queries);
}

static bool start(struct query *query, struct error *err)
{
    struct queries *queries = query->queries;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set_errno(err, errno, "cannot start the query");
    AUTO_CLOSE int childs_end = ends[1];
    query->reply = evbuffer_new();
    query->readable = event_new(queries->events, ends[0], EV_READ | EV_PERSIST, on_readable, query);
    if (!query->reply || !query->readable || event_add(query->readable, NULL) != 0)
        out_of_memory();
    queries->handler->prepare(queries->handler);
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        return error_set_errno(err, errno, "cannot start the query");
    if (pid == 0)
        child_main(query, parent, childs_end);
    setpgid(pid, pid); /* as it does itself, but it may be cancelled before it has run */
    query->pid = pid;
    return true;
}

/* They start in order, so those that run come first. */
static void start_waiting(struct queries *queries)
{
    for (size_t i = 0; i < MIN(array_length(queries->pending), MOST_RUNNING);) {
        struct query *query = queries->pending[i];
        struct error err;
        if (query->pid || start(query, &err)) {
            i++;
            continue;
        }
        refuse(query, HTTP_SERVUNAVAIL, error_line(&err).text);
        forget(query);
    }
}

static void cancel(struct query *query)
{
    if (query->pid)
        kill(-query->pid, SIGKILL);
    else
        forget(query);
}

/* libevent has let go of the request, unless it is about to free it with the connection. */
static void on_closed(UNUSED struct evhttp_connection *connection, void *context)
{
    struct query *query = context;
    stop_watching(query);
    if (!evhttp_request_get_connection(query->request))
        evhttp_request_free(query->request);
    query->request = NULL;
    cancel(query);
}

/* libevent does not read while a request waits, and so would not see the browser leave. */
static void on_departure(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct query *query = context;
    if (recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
        return; /* its next request, which no browser sends so early */
    refuse(query, HTTP_BADREQUEST, "the connection was closed");
    cancel(query);
}

static void watch_connection(struct query *query)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(query->request);
    evutil_socket_t fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
    evhttp_connection_set_closecb(connection, on_closed, query);
    evhttp_connection_set_timeout(connection, PATIENCE_SECONDS);
    query->departure = event_new(query->queries->events, fd, EV_READ, on_departure, query);
    if (!query->departure || event_add(query->departure, NULL) != 0)
        out_of_memory();
}

static bool parse_parameters(struct query *query)
{
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(query->request)) ?: "";
    if (evhttp_parse_query_str(text, &query->pairs) != 0 || strstr(text, "%00"))
        return false;
    for (struct evkeyval *pair = TAILQ_FIRST(&query->pairs); pair; pair = TAILQ_NEXT(pair, next)) {
        if (!utf8_is_clean(pair->value, strlen(pair->value)))
            return false;
        array_push(query->parameters, (struct parameter){pair->key, pair->value});
    }
    return true;
}

static bool admit(struct query *query)
{
    if (!parse_parameters(query)) {
        refuse(query, HTTP_BADREQUEST, "the query is not NAME=VALUE pairs of UTF-8 text");
        return false;
    }
    if (array_length(query->queries->pending) < MOST_PENDING)
        return true;
    refuse(query, HTTP_SERVUNAVAIL, "too many queries are waiting; try again");
    return false;
}

void queries_take(struct queries *queries, struct evhttp_request *request, const char *route)
{
    struct query *query = xcalloc(1, sizeof(*query));
    *query = (struct query){queries, request, .route = xstrdup(route)};
    if (!admit(query)) {
        forget(query);
        return;
    }
    watch_connection(query);
    array_push(queries->pending, query);
    start_waiting(queries);
}

void queries_deinit(struct queries *queries)
{
    while (array_length(queries->pending)) {
        struct query *query = array_pop(queries->pending);
        refuse(query, HTTP_SERVUNAVAIL, "pybpf has stopped");
        if (query->pid)
            reap(query);
        forget(query);
    }
    array_free(queries->pending);
}
