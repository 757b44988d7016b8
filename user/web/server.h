/* Serves the viewer's page, its profile and source files, on a thread of its own so that no browser
 * can hold up its owner. It answers only GET requests that name it in their Host header and whose
 * path starts with its secret token. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "web/address.h"
#include "web/viewer.h"

struct query_handler;
struct web_server;

/* Takes the port; requests wait until web_server_start. `woken` follows web_server_wake, on the
 * server's thread. */
struct web_server *web_server_create(const union web_address *address, void (*woken)(void *),
                                     void *context, struct error *err);
/* Calls `woken` once more, gives open pages what is then published, and stops the thread. */
void web_server_destroy(struct web_server *server);
DEFINE_CLEANUP(struct web_server, web_server_destroy)

/* Borrows what `data` points to until the next call. Once the server runs, only `woken` may call
 * this. The sources are sent one by one, on request. */
void web_server_publish(struct web_server *server, struct viewer_data data);
/* Serves the explorer in place of one profile. Borrows `handler`. */
void web_server_explore(struct web_server *server, struct query_handler *handler);
bool web_server_start(struct web_server *server, struct error *err);
/* With the token. */
const char *web_server_url(const struct web_server *server);
/* From any thread; never blocks. */
void web_server_wake(struct web_server *server);
