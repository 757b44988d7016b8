/* Answers the explorer's queries, from stores and servers. */
#pragma once

#include "store/fleet.h"
#include "web/queries.h"

struct explorer {
    struct query_handler handler;
    struct fleet fleet;
    struct selection bounds;
    struct shared_table *texts; /* of source files, by their paths' hashes */
    uint64_t next_renewal;      /* of the tables */
    char *credentials;          /* the path of a copy, if the file can be read only once */
    int credentials_copy;
};

/* Borrows both. Fails if a location cannot be read at all; it needs explorer_deinit even then. */
bool explorer_init(struct explorer *explorer, const char *const *locations,
                   const struct selection *bounds, struct error *err);
void explorer_deinit(struct explorer *explorer);
