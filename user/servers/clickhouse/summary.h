/* A window's rows in the table of sums, which sums.sql describes. */
#pragma once

#include "profile/profile.h"

#define SUMS_COLUMNS                                                                               \
    "host, sample_rows, service, app, kind, total_ns, endpoints, endpoint_ns, stack_endpoints, "   \
    "stack_ids, stack_samples, stack_ns"

/* Whether the table lacks this label's values. */
bool summary_omits(const char *key);
/* Appends to the array `*rows`. `stack_ids` gives the server's id of each stack that is in use. */
void summary_put(uint8_t **rows, uint64_t window_id, const struct profile *window,
                 const uint64_t *stack_ids);
