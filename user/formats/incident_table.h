/* Incidents by stack: how many, the longest, and their total. */
#pragma once

#include <stdio.h>

#include "analysis/incident_groups.h"
#include "base/fit.h"

/* A new string such as "2 deaths and 14 stalls", or "no incidents". */
char *incident_counts_text(const uint64_t counts[INCIDENT_KIND_COUNT]);
/* A new string such as "stall (blocking) in app.py", not escaped. */
char *incident_group_title(const struct incident_group *group);

/* Those counts, and the table if there is a row. `limit` is the most groups of each kind, or
 * ALL_ROWS; 0 for the default. */
void incident_table_write(const struct incident_groups *groups, uint32_t limit, struct room room,
                          FILE *out);
