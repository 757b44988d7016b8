/* What `watch` has beyond a session. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watch_config {
    bool json;
    uint32_t rows;         /* of the closing table, as table_options.limit */
    uint64_t last;         /* how much profile to keep for pages; 0 for none */
    const char *directory; /* of the pages */
    uint64_t max_size;     /* of all pages of a run */
};
