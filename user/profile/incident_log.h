/* The incidents that a profile carries, in bounded memory. Each kind has its own bound, so a storm
 * of stalls displaces no death. Past it, repeats go first: of incidents with one stack and cause,
 * the longest and then the latest stay. The one that was added last is always there. */
#pragma once

#include "profile/incident.h"

/* Of one kind. */
#define MAX_LOGGED_INCIDENTS 2000
#define MAX_LOGGED_THREADS 40000

struct incident_log {
    struct incident *incidents;             /* array, in the order of adding */
    uint64_t left_out[INCIDENT_KIND_COUNT]; /* for lack of room */
    size_t kept[INCIDENT_KIND_COUNT], threads[INCIDENT_KIND_COUNT];
};

/* Leaves an empty log. */
void incident_log_clear(struct incident_log *log);
/* Takes `incident` over. The end of a stall replaces the report that it was ongoing. */
void incident_log_add(struct incident_log *log, struct incident incident);
/* Drops, and does not count, those that were over by `time`. */
void incident_log_forget(struct incident_log *log, uint64_t time);
uint64_t incident_log_left_out(const struct incident_log *log);
/* It neither has nor counts any. */
bool incident_log_is_empty(const struct incident_log *log);

/* Whether both are reports of one stall. Ids are not compared, so their tables may differ. */
bool incidents_are_one_stall(const struct incident *a, const struct incident *b);
