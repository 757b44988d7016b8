/* Tables for people. On a terminal they are cut to fit, and elsewhere they are whole. */
#pragma once

#include "analysis/costs.h"
#include "analysis/lens.h"
#include "base/fit.h"

/* How many rows to show, of a table that has `other_lines` besides. */
size_t table_row_limit(const struct table_options *options, struct room room, int other_lines);
/* Says that so many rows were left out, if any were. */
void put_rows_left_out(size_t count, FILE *out);

/* The few own functions and lines that cost most, and the libraries that the time went to. */
void write_highlights(const struct profile *profile, const struct lens *asked,
                      const struct table_options *options, FILE *out);
