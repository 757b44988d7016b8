/* Deletes windows to keep a store within its limits. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct destination;

/* 0 sets no bound. */
struct retention {
    uint64_t age;  /* in nanoseconds */
    uint64_t size; /* in bytes */
};

/* What a run knows when it prunes. */
struct pruning {
    struct retention limits;
    const struct destination *server; /* that it pushes to, or NULL */
    uint64_t latest;                  /* the start of its latest window, by the time of day */
    /* The windows up to `latest` have just been offered to the server. Until then, those that it
     * lacks are spared. */
    bool has_pushed;
};

/* Size takes first the windows that all of the store's servers have, oldest first, and never the
 * newest. Having deleted one that a server lacks is a failure. */
bool retention_apply(const char *path, const struct pruning *pruning, struct error *err);
