/* What `serve` serves: the viewer's page, the profile, and source files. Once the server runs, only
 * its thread may use this. */
#pragma once

#include "web/server.h"
#include "web/viewer.h"

/* A zeroed struct has nothing to show yet. */
struct routes {
    struct viewer_data data;
    const struct source_text *sources; /* array */
    uint64_t version;
    struct evbuffer *encoded; /* `data`, once it has been asked for */
};

void routes_deinit(struct routes *routes);
/* Borrows what `data` points to until the next call. Its sources are sent one by one, on request.
 */
void routes_publish(struct routes *routes, struct viewer_data data);
/* Gives the HTTP status. */
int routes_answer(struct routes *routes, const struct web_exchange *exchange);
