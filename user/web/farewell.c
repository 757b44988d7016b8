#include "web/farewell.h"

#include "base/array.h"
#include "base/util.h"

/* A browser opens six connections to a server, for all of its tabs together. */
#define MOST_WAITING 4
#define PATIENCE_SECONDS 5

/* Also frees a request whose connection has ended. */
static void dismiss_oldest(struct farewell *farewell)
{
    struct evhttp_request *request = farewell->waiting[0];
    stbds_arrdel(farewell->waiting, 0);
    evhttp_send_reply(request, HTTP_NOCONTENT, NULL, NULL);
}

static void dismiss_all(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct farewell *farewell = context;
    while (array_length(farewell->waiting))
        dismiss_oldest(farewell);
}

bool farewell_init(struct farewell *farewell, struct event_base *events, int seconds)
{
    *farewell = (struct farewell){.events = events};
    farewell->renewal = event_new(events, -1, EV_PERSIST, dismiss_all, farewell);
    return farewell->renewal &&
           event_add(farewell->renewal, &(struct timeval){.tv_sec = seconds}) == 0;
}

void farewell_deinit(struct farewell *farewell)
{
    dismiss_all(-1, 0, farewell);
    array_free(farewell->waiting);
    if (farewell->renewal)
        event_free(farewell->renewal);
}

void farewell_hold(struct farewell *farewell, struct evhttp_request *request)
{
    if (array_length(farewell->waiting) == MOST_WAITING)
        dismiss_oldest(farewell);
    array_push(farewell->waiting, request);
}

bool farewell_is_awaited(const struct farewell *farewell)
{
    array_each(request, farewell->waiting)
        if (evhttp_request_get_connection(*request))
            return true;
    return false;
}

static void on_closed(UNUSED struct evhttp_connection *connection, void *context)
{
    struct farewell *farewell = context;
    if (--farewell->unsent == 0)
        event_base_loopbreak(farewell->events);
}

void farewell_send(struct farewell *farewell, struct evbuffer *bytes)
{
    AUTO_ARRAY struct evhttp_request **requests = TAKE(farewell->waiting);
    array_each(request, requests) {
        struct evhttp_connection *connection = evhttp_request_get_connection(*request);
        if (connection) {
            farewell->unsent++;
            evhttp_connection_set_closecb(connection, on_closed, farewell);
        }
        struct evkeyvalq *headers = evhttp_request_get_output_headers(*request);
        evhttp_add_header(headers, "Content-Type", "application/octet-stream");
        evhttp_add_header(headers, "Connection", "close");
        evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(*request), bytes);
        evhttp_send_reply(*request, HTTP_OK, NULL, NULL);
    }
    event_base_loopexit(farewell->events, &(struct timeval){.tv_sec = PATIENCE_SECONDS});
}
