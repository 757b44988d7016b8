/* An incident for people. */
#pragma once

#include <stdio.h>

#include "profile/incident.h"

/* A new string, not escaped, such as "process 12 (gunicorn) was killed by SIGKILL from process 7
 * (gunicorn)". */
char *incident_headline(const struct profile *tables, const struct incident *incident);

/* Its local time, kind and headline, and then its threads, innermost frame first. */
void incident_write_text(const struct profile *tables, const struct incident *incident, bool colour,
                         FILE *out);
