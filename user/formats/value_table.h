/* What `report --compare-by` prints: a verdict, and a table of functions against values. */
#pragma once

#include <stdio.h>

#include "analysis/odd_one.h"
#include "base/fit.h"

/* `limit` is the most functions to list; 0 for the default. */
void write_value_table(const struct value_comparison *comparison, uint32_t limit, struct room room,
                       FILE *out);
