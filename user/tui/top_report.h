/* `top` as plain text, for pipes and for what stays on the terminal afterwards. */
#pragma once

#include <stdio.h>

#include "tui/top_table.h"

/* What is being sampled. */
struct top_header {
    const char *target; /* a command line, or a phrase */
    const char *python; /* its version; "" when unknown, or there may be several */
};

/* A new string such as "bpf sampler at 100 Hz, none lost". */
char *top_describe_sampling(const struct top_stats *stats);
void top_report(struct top_stats *stats, struct top_header header, const struct top_query *query,
                size_t most_rows, FILE *out);
