/* The rows of `top`'s Tasks view. */
#pragma once

#include "tui/top_table.h"

/* The columns of VIEW_TASKS. */
enum {
    CHAIN_TASKS,
    CHAIN_CHANGE,
    CHAIN_PEAK,
    CHAIN_TREND,
    CHAIN_AWAITS,
    CHAIN_NAME,
    CHAIN_PLACE,
};

void top_add_chains(struct top_table *table, struct top_stats *stats);
/* As "175 tasks awaiting Lock: audit". `chain` is NULL when it has been forgotten. */
const char *top_describe_chain(struct top_table *table, const struct profile *profile,
                               const struct top_chain *chain);
