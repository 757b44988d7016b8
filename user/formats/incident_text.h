/* An incident for people. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* A new string, not escaped, such as "process 12 (gunicorn) was killed by SIGKILL from process 7
 * (gunicorn)". */
char *incident_headline(const struct profile *tables, const struct incident *incident);

/* Its local time, kind and headline, and then its threads, innermost frame first. Very many
 * threads or frames are cut, with a count. */
void incident_write_text(const struct profile *tables, const struct incident *incident, bool colour,
                         FILE *out);
/* The same with one line in place of the threads. `place` is that of its group. */
void incident_write_repeat(const struct profile *tables, const struct incident *incident,
                           char *const *place, bool colour, FILE *out);
/* Says, under the present time, that so many were not shown. */
void incident_write_fold(enum incident_kind kind, uint64_t count, uint64_t longest, bool colour,
                         FILE *out);
