/* HTTP POST through the host's curl, so that no TLS code runs inside the profiler. */
#pragma once

#include <stddef.h>

#include "fleet/server.h"

struct http_request {
    const char *target; /* the path and query, already encoded */
    const void *body;
    size_t body_size;
    bool compress; /* the body, with gzip */
};

struct http_response {
    int status; /* 0 when there was no answer */
    char *body; /* array, with a NUL after its end */
};

/* Succeeds on status 200 alone, and follows no redirect. A busy server is asked again a few times.
 * `err->code` is EAGAIN where a later try may succeed with nothing changed. `response` starts
 * zeroed or holds an earlier answer. */
bool http_post(const struct server *server, const struct http_request *request,
               struct http_response *response, struct error *err);
void http_response_deinit(struct http_response *response);
/* A new string, fit to be a value in a query. */
char *http_encode(const char *text);
