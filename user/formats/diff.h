/* A comparison in each format. A failed write to `out` is the caller's to find. */
#pragma once

#include <stdio.h>

#include "analysis/compare.h"

void write_diff_table(const struct comparison *comparison, FILE *out);
void write_diff_json(const struct comparison *comparison, FILE *out);
void write_diff_flamegraph(const struct comparison *comparison, FILE *out);
