/* The requests that pages leave waiting, so that the server can speak last. A page that is hidden,
 * paused or between two updates would otherwise never get the end of the profile. */
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <stdbool.h>

struct farewell {
    struct event_base *events;
    struct event *renewal;
    struct evhttp_request **waiting; /* array, oldest first */
    size_t unsent;                   /* replies that are still on their way */
};

/* Requests are answered with nothing every `seconds`, and the pages then make new ones. */
bool farewell_init(struct farewell *farewell, struct event_base *events, int seconds);
/* Call it while the HTTP server still stands. */
void farewell_deinit(struct farewell *farewell);

void farewell_hold(struct farewell *farewell, struct evhttp_request *request);
/* Answers each request with `bytes`, and ends the event loop once they have gone out or have taken
 * too long. At least one request must be waiting. */
void farewell_send(struct farewell *farewell, struct evbuffer *bytes);
/* Whether any request waits whose connection is still open. */
bool farewell_is_awaited(const struct farewell *farewell);
