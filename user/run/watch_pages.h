/* `watch --last`: keeps the latest windows, and writes them as pages. The event loop only cuts an
 * excerpt; a thread encodes and writes it, one page at a time. */
#pragma once

#include "analysis/incident_groups.h"
#include "run/rotation.h"
#include "run/watch_config.h"

struct watch_pages;

/* How long a window of `rotation` is to last. */
uint64_t watch_pages_window(const struct session_config *session,
                            const struct watch_config *config);
/* Makes the directory, checks that it takes files, and sets the ring's limits. The eventfd `wake`
 * becomes readable when a page is done. */
struct watch_pages *watch_pages_create(const struct session_config *session,
                                       const struct watch_config *config, struct rotation *rotation,
                                       int wake, struct error *err);
/* A page that is still being written is left to itself. */
void watch_pages_destroy(struct watch_pages *pages);

/* Gives the number of the page that will show the incident, or 0 when the ration is used up.
 * Incidents that come together share a page. */
uint64_t watch_pages_ask(struct watch_pages *pages, const struct incident *incident,
                         struct incident_group *group, bool is_new);
/* For a page of all processes, which is not rationed. */
void watch_pages_demand(struct watch_pages *pages);

void watch_pages_close_window(struct watch_pages *pages);
/* When watch_pages_work has a page to begin, or NEVER. */
uint64_t watch_pages_due(const struct watch_pages *pages);
bool watch_pages_are_done(const struct watch_pages *pages);
bool watch_pages_have_failed(const struct watch_pages *pages);

struct finished_page {
    uint64_t number; /* 0 for none */
    char *path;      /* new; NULL when it could not be written */
    bool was_demanded;
};

/* Begins a page that is due, and gives the one that has been finished. */
struct finished_page watch_pages_work(struct watch_pages *pages);
