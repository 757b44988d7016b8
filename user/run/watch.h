/* `pybpf watch`: silent until there is an incident. */
#pragma once

#include "run/session.h"

struct watch_config {
    bool json;
    uint32_t rows;         /* of the closing table, as table_options.limit */
    uint64_t last;         /* how much profile to keep for pages; 0 for none */
    const char *directory; /* of the pages */
    uint64_t max_size;     /* of all pages of a run */
};

/* Gives the exit status. */
int watch_targets(const struct session_config *session, const struct watch_config *config);
