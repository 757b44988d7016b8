/* HTTP POST through the host's curl, so that no TLS code runs inside the profiler. */
#pragma once

#include <stddef.h>

#include "servers/kind.h"

struct http_request {
    const char *target; /* the path and query, already encoded */
    const void *body;
    size_t body_size;
    bool compress;            /* the body, with gzip */
    const char *content_type; /* NULL for plain bytes */
    bool is_impatient;        /* ask a busy server only once */
};

struct http_response {
    int status;    /* 0 when there was no answer */
    char *headers; /* arrays, each with a NUL after its end */
    char *body;
    uint64_t retry_after; /* how long a busy server asks us to stay away; 0 if it does not say */
};

/* Succeeds on status 200 alone, which anything may have sent: the caller must check that it is its
 * server's. Follows no redirect, and asks a busy server again a few times, unless its Retry-After
 * is long. `err->code` is EAGAIN where a later try may succeed with nothing changed. `response`
 * starts zeroed or holds an earlier answer. */
bool http_post(const struct server *server, const struct http_request *request,
               struct http_response *response, struct error *err);
void http_response_deinit(struct http_response *response);
/* What follows `start` in the first header that begins so, in any case, past blanks and up to a
 * line break. NULL when there is none. */
const char *http_header(const struct http_response *response, const char *start);
/* From that header, which holds seconds or a date; else 0. */
uint64_t http_retry_after(const struct http_response *response);
bool http_has_type(const struct http_response *response, const char *type);
/* Fails with the first line of `text`, which is the server's, less any secret that it quotes. */
bool http_quote(const struct server *server, int status, const char *text, struct error *err);
/* Fails for a status 200 that is not what this kind of server answers. */
bool http_refuse_stranger(const struct server *server, const struct http_response *response,
                          struct error *err);
