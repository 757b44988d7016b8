/* Pyroscope's /ingest API. */
#pragma once

#include "fleet/http.h"
#include "profile/profile.h"

/* A piece of a window that belongs to one service and is within the server's default limits. */
struct pyroscope_part {
    char *application;
    struct profile *profile;
};

/* Gives an array. The same window always gives the same parts. */
struct pyroscope_part *pyroscope_split(const struct profile *window);
void pyroscope_free_parts(struct pyroscope_part **parts);

/* Fails with the code EINVAL when the server refuses this part in particular. */
bool pyroscope_send(const struct server *server, const struct pyroscope_part *part,
                    struct error *err);
