/* What `serve` serves: the viewer's page, the profile, and source files. Once the server runs, only
 * its thread may use this. */
#pragma once

#include "web/server.h"
#include "web/viewer.h"

/* A zeroed struct has nothing to show yet. */
struct site {
    struct viewer_data data;
    const struct source_text *sources; /* array */
    uint64_t version;
    struct evbuffer *encoded; /* `data`, once it has been asked for */
};

void site_deinit(struct site *site);
/* Borrows what `data` points to until the next call. Its sources are sent one by one, on request.
 */
void site_publish(struct site *site, struct viewer_data data);
/* Gives the HTTP status. */
int site_answer(struct site *site, const struct web_exchange *exchange);
