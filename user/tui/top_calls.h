/* The view of one function's callers and callees. */
#pragma once

#include "tui/top_table.h"

/* Rows have three cells: the share of the function's time, the time, and the label. */
void top_calls_add(struct top_table *table, struct top_stats *stats, const struct top_query *query);
