/* What `watch` prints. An incident that has a page waits for it, briefly, so that a path that is
 * printed can be opened. */
#pragma once

#include "analysis/incident_folds.h"
#include "base/outbox.h"
#include "run/watch_config.h"

struct watch_report {
    const struct watch_config *config;
    struct outbox *outbox;
    bool colour;
    struct incident_folds folds;
    struct notice *notices; /* array, in order: what has yet to be printed */
};

void watch_report_init(struct watch_report *report, const struct watch_config *config);
void watch_report_deinit(struct watch_report *report);

/* `page` is the number of its page, or 0. */
void watch_report_add(struct watch_report *report, const struct profile *tables,
                      const struct incident *incident, enum telling telling,
                      const struct incident_group *group, uint64_t page);
/* `path` is NULL when that page failed. Says whether any incident still waited for it. */
bool watch_report_name_page(struct watch_report *report, uint64_t page, const char *path);
/* Prints what is ready by `now`; with NEVER, all. */
void watch_report_work(struct watch_report *report, uint64_t now);
/* In text, the table, if there was an incident. */
void watch_report_close(struct watch_report *report);
