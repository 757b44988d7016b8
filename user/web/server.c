#include "web/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/log.h"
#include "base/shortage.h"
#include "base/text.h"
#include "base/util.h"
#include "web/explorer_page.h"
#include "web/farewell.h"
#include "web/queries.h"

#define HTTP_FORBIDDEN 403
#define ANSWERED_APART 0
#define MOST_CONNECTIONS 32
#define USUAL_STACK_SIZE (9 * MIB) /* with its guard */
#define MOST_HEADER_BYTES (32 * KIB)
#define IDLE_SECONDS 30
/* On a busy machine, the sampler comes first. */
#define NICENESS 10

struct web_server {
    void (*woken)(void *context);
    void *context;
    char *prefix; /* "/TOKEN/" */
    char *url;
    struct event_base *events;
    struct evhttp *http;
    struct bufferevent **connections; /* array, oldest first; we hold a reference to each */
    struct farewell farewell;
    struct queries queries; /* without a handler unless it serves the explorer */
    int wake_fd;
    struct event *wake_event;
    atomic_bool stopping;
    bool started;
    pthread_t thread;

    struct viewer_data data;
    uint64_t version;         /* 0 until there is something to show */
    struct evbuffer *encoded; /* `data`, once it has been asked for */
};

void web_server_publish(struct web_server *server, struct viewer_data data)
{
    if (server->encoded) /* replies that are still on their way keep the bytes alive */
        evbuffer_free(TAKE(server->encoded));
    server->data = data;
    server->data.sends_texts_apart = true;
    server->version++;
}

void web_server_explore(struct web_server *server, struct query_handler *handler)
{
    server->queries = (struct queries){handler, server->events, .idle_seconds = IDLE_SECONDS};
}

static void write_viewer(FILE *out)
{
    viewer_write_page(NULL, out);
}

static int send_page(void (*write_page)(FILE *), struct evbuffer *reply, struct evkeyvalq *headers)
{
    struct text_buffer buffer;
    write_page(text_buffer_open(&buffer));
    AUTO_FREE char *page = text_buffer_close(&buffer);
    evbuffer_add(reply, page, buffer.size);
    evhttp_add_header(headers, "Content-Type", "text/html; charset=utf-8");
    return HTTP_OK;
}

static struct evbuffer *encoded_data(struct web_server *server)
{
    if (!server->encoded) {
        AUTO_ARRAY uint8_t *bytes = viewer_encode(&server->data);
        server->encoded = evbuffer_new();
        if (!server->encoded || evbuffer_add(server->encoded, bytes, array_length(bytes)) != 0)
            out_of_memory();
    }
    return server->encoded;
}

/* Nothing, if the page already has this version. */
static int send_profile(struct web_server *server, const char *have, struct evbuffer *reply,
                        struct evkeyvalq *headers)
{
    AUTO_FREE char *version = xasprintf("%" PRIu64, server->version);
    if (!server->version || text_equal(have, version))
        return HTTP_NOCONTENT;
    evbuffer_add_buffer_reference(reply, encoded_data(server));
    evhttp_add_header(headers, "Content-Type", "application/octet-stream");
    evhttp_add_header(headers, "Profile-Version", version);
    return HTTP_OK;
}

/* The request only chooses among texts that were read before; it never causes a file to be opened.
 */
static int send_source(const struct web_server *server, const char *path, struct evbuffer *reply)
{
    struct query_handler *handler = server->queries.handler;
    const char *text = handler ? handler->find_source(handler, path) : NULL;
    array_each(source, server->data.sources)
        if (!text && text_equal(source->path, path))
            text = source->text;
    if (text)
        evbuffer_add(reply, text, strlen(text));
    return text ? HTTP_OK : HTTP_NOCONTENT;
}

/* Takes the same time wherever the two differ. */
static bool starts_with_secret(const char *text, const char *secret)
{
    size_t length = strlen(secret);
    if (strlen(text) < length)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < length; i++)
        difference |= text[i] ^ secret[i];
    return difference == 0;
}

static int refuse(struct evbuffer *reply, const char *reason)
{
    evbuffer_add_printf(reply, "%s\n", reason);
    return HTTP_FORBIDDEN;
}

static int answer_explorer(struct web_server *server, struct evhttp_request *request,
                           const char *name, struct evkeyvalq *headers)
{
    struct evbuffer *reply = evhttp_request_get_output_buffer(request);
    if (!*name)
        return send_page(explorer_write_page, reply, headers);
    if (text_equal(name, "view"))
        return send_page(explorer_write_viewer, reply, headers);
    if (!server->queries.handler->knows(name))
        return HTTP_NOTFOUND;
    queries_take(&server->queries, request, name);
    return ANSWERED_APART;
}

static int answer(struct web_server *server, struct evhttp_request *request,
                  struct evkeyvalq *headers)
{
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri) ?: "";
    AUTO(evhttp_clear_headers) struct evkeyvalq query;
    evhttp_parse_query_str(evhttp_uri_get_query(uri) ?: "", &query);
    struct evbuffer *reply = evhttp_request_get_output_buffer(request);
    if (!host || !web_host_is_ours(host))
        return refuse(reply, "Ask for this server by its numeric address, or as localhost.");
    if (!starts_with_secret(path, server->prefix))
        return refuse(reply, "Open the whole URL that pybpf printed, with its token.");
    const char *name = path + strlen(server->prefix);
    if (text_equal(name, "source"))
        return send_source(server, evhttp_find_header(&query, "file") ?: "", reply);
    if (text_equal(name, "last")) {
        farewell_hold(&server->farewell, request);
        return ANSWERED_APART;
    }
    if (server->queries.handler)
        return answer_explorer(server, request, name, headers);
    if (text_equal(name, "profile"))
        return send_profile(server, evhttp_find_header(&query, "have") ?: "", reply, headers);
    return *name ? HTTP_NOTFOUND : send_page(write_viewer, reply, headers);
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct web_server *server = context;
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
    /* The page holds the rest of its policy; only a header can say this. */
    evhttp_add_header(headers, "Content-Security-Policy", "frame-ancestors 'none'");
    int status = answer(server, request, headers);
    if (status != ANSWERED_APART)
        evhttp_send_reply(request, status, NULL, NULL);
}

/* libevent says nothing when it ends a connection, but clears its callbacks. */
static void release_ended_connections(struct web_server *server)
{
    size_t kept = 0;
    array_each(connection, server->connections) {
        bufferevent_event_cb on_event;
        bufferevent_getcb(*connection, NULL, NULL, &on_event, NULL);
        if (on_event)
            server->connections[kept++] = *connection;
        else
            bufferevent_decref(*connection);
    }
    array_resize(server->connections, kept);
}

/* A new connection pushes out the oldest, so that idle ones can neither shut a browser out nor use
 * up the descriptors and memory that sampling needs. */
static struct bufferevent *on_connection(struct event_base *events, void *context)
{
    struct web_server *server = context;
    release_ended_connections(server);
    size_t count = array_length(server->connections);
    if (count >= MOST_CONNECTIONS || (count && !descriptors_have_room(0, &(struct error){0}))) {
        bufferevent_trigger_event(server->connections[0], BEV_EVENT_READING | BEV_EVENT_ERROR, 0);
        release_ended_connections(server);
    }
    struct bufferevent *connection = bufferevent_socket_new(events, -1, 0);
    if (!connection)
        out_of_memory();
    bufferevent_incref(connection);
    /* Or a client that sends and never reads could make us buffer without end. */
    bufferevent_setwatermark(connection, EV_READ, 0, 2 * MOST_HEADER_BYTES);
    array_push(server->connections, connection);
    return connection;
}

/* Open pages get the whole profile with every text, since they can ask for nothing more. */
static void stop(struct web_server *server)
{
    event_del(server->wake_event);
    if (!server->version || !farewell_is_awaited(&server->farewell)) {
        event_base_loopbreak(server->events);
        return;
    }
    web_server_publish(server, server->data);
    server->data.sends_texts_apart = false;
    farewell_send(&server->farewell, encoded_data(server));
}

static void on_wake(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct web_server *server = context;
    eventfd_t count;
    eventfd_read(fd, &count);
    bool is_last = server->stopping; /* first, so that `woken` sees all that came before it */
    server->woken(server->context);
    if (is_last)
        stop(server);
}

static void on_log(UNUSED int severity, const char *message)
{
    log_detail("web server: %s", message);
}

static bool set_up_events(struct web_server *server, struct error *err)
{
    event_set_log_callback(on_log);
    server->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    server->events = event_base_new();
    if (server->wake_fd < 0 || !server->events)
        return error_set_errno(err, errno, "cannot start the web server");
    server->http = evhttp_new(server->events);
    server->wake_event =
        event_new(server->events, server->wake_fd, EV_READ | EV_PERSIST, on_wake, server);
    if (!server->http || !server->wake_event || event_add(server->wake_event, NULL) != 0 ||
        !farewell_init(&server->farewell, server->events, IDLE_SECONDS / 2))
        return error_set_errno(err, errno, "cannot start the web server");
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server->http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(server->http, 0);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_default_content_type(server->http, "text/plain; charset=utf-8");
    evhttp_set_bevcb(server->http, on_connection, server);
    evhttp_set_gencb(server->http, on_request, server);
    return true;
}

/* Fills in the port that was picked. */
static bool listen_on(struct web_server *server, union web_address *address, struct error *err)
{
    AUTO_FREE char *wanted = web_address_spell(address);
    AUTO_CLOSE int fd =
        socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = sizeof(*address);
    if (fd < 0 || evutil_make_listen_socket_reuseable(fd) != 0 ||
        bind(fd, &address->any, size) != 0 || listen(fd, MOST_CONNECTIONS) != 0 ||
        getsockname(fd, &address->any, &size) != 0 || evhttp_accept_socket(server->http, fd) != 0) {
        error_set_errno(err, errno, "cannot listen on %s", wanted);
        return error_remedy(err, "choose another address with --listen; port 0 picks a free one");
    }
    take_fd(&fd);
    return true;
}

static bool make_url(struct web_server *server, const union web_address *address, struct error *err)
{
    uint64_t token[2];
    if (getentropy(token, sizeof(token)) != 0)
        return error_set_errno(err, errno, "cannot make a random token");
    AUTO_FREE char *host = web_address_spell(address);
    server->prefix = xasprintf("/%016" PRIx64 "%016" PRIx64 "/", token[0], token[1]);
    server->url = xasprintf("http://%s%s", host, server->prefix);
    return true;
}

struct web_server *web_server_create(const union web_address *address, void (*woken)(void *),
                                     void *context, struct error *err)
{
    AUTO(web_server_destroyp) struct web_server *server = xcalloc(1, sizeof(*server));
    server->woken = woken;
    server->context = context;
    union web_address bound = *address;
    if (!set_up_events(server, err) || !listen_on(server, &bound, err) ||
        !make_url(server, &bound, err))
        return NULL;
    return TAKE(server);
}

void web_server_destroy(struct web_server *server)
{
    if (!server)
        return;
    if (server->started) {
        server->stopping = true;
        web_server_wake(server);
        pthread_join(server->thread, NULL);
    }
    queries_deinit(&server->queries);
    farewell_deinit(&server->farewell);
    if (server->http)
        evhttp_free(server->http);
    web_server_publish(server, (struct viewer_data){0});
    release_ended_connections(server);
    array_free(server->connections);
    if (server->wake_event)
        event_free(server->wake_event);
    if (server->events)
        event_base_free(server->events);
    cleanup_close(&server->wake_fd);
    free(server->prefix);
    free(server->url);
    free(server);
}

static void *thread_main(void *context)
{
    struct web_server *server = context;
    setpriority(PRIO_PROCESS, gettid(), MAX(NICENESS, getpriority(PRIO_PROCESS, gettid())));
    event_base_dispatch(server->events);
    return NULL;
}

bool web_server_start(struct web_server *server, struct error *err)
{
    /* The thread takes no signal, not even the SIGPIPE from a browser that has left. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&server->thread, NULL, thread_main, server);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    server->started = code == 0;
    if (code && !memory_has_room(USUAL_STACK_SIZE))
        code = ENOMEM;
    return server->started || error_set_errno(err, code, "cannot start the web server");
}

const char *web_server_url(const struct web_server *server)
{
    return server->url;
}

void web_server_wake(struct web_server *server)
{
    eventfd_write(server->wake_fd, 1);
}
