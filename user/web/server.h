/* An HTTP server on a thread of its own, so that no browser can hold up its owner. It answers only
 * GET requests that name it in their Host header and whose path starts with its secret token. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "web/address.h"

struct evbuffer;
struct evkeyvalq;

struct web_exchange {
    const char *name; /* what follows "/TOKEN/" in the path */
    struct evkeyvalq *query;
    struct evkeyvalq *reply_headers;
    struct evbuffer *reply;
};

/* Both are called on the server's thread. */
struct web_handler {
    void *context;
    /* Gives the HTTP status. */
    int (*answer)(void *context, const struct web_exchange *exchange);
    /* Follows web_server_wake; may be NULL if that is never called. */
    void (*woken)(void *context);
};

struct web_server;

/* Takes the port; requests wait until web_server_start. */
struct web_server *web_server_create(const union web_address *address, struct web_handler handler,
                                     struct error *err);
/* Stops the thread and waits for it. */
void web_server_destroy(struct web_server *server);
DEFINE_CLEANUP(struct web_server, web_server_destroy)

bool web_server_start(struct web_server *server, struct error *err);
/* With the token. */
const char *web_server_url(const struct web_server *server);
/* From any thread; never blocks. */
void web_server_wake(struct web_server *server);
