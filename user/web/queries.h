/* Answers requests in child processes, so that a slow one holds up no other and can be cancelled.
 * A query ends, with whatever it started, when its connection closes, which a page does to ask
 * something else, and when pybpf ends in any way. */
#pragma once

#include <event2/event.h>
#include <event2/http.h>

#include "base/error.h"

struct parameter {
    const char *name, *value; /* clean UTF-8 */
};

enum reply_kind {
    REPLY_JSON,
    REPLY_PROFILE, /* viewer_encode's */
    REPLY_MISUSED, /* the request is wrong */
    REPLY_FAILED,
};

/* Its functions get itself. */
struct query_handler {
    bool (*knows)(const char *route);
    /* In the server, before each fork. */
    void (*prepare)(struct query_handler *handler);
    /* In the child. `parameters` is an array. Writes to `out`, or else fills in `err`. */
    enum reply_kind (*answer)(struct query_handler *handler, const char *route,
                              const struct parameter *parameters, FILE *out, struct error *err);
    /* In the server: the text of a file that a query has read, or NULL. */
    const char *(*find_source)(struct query_handler *handler, const char *path);
    uint64_t max_memory; /* of a child */
};

struct queries {
    struct query_handler *handler;
    struct event_base *events;
    int idle_seconds;       /* the connections' timeout, which is lifted while they wait */
    struct query **pending; /* array, oldest first */
};

/* Call it while the HTTP server still stands. */
void queries_deinit(struct queries *queries);
void queries_take(struct queries *queries, struct evhttp_request *request, const char *route);
