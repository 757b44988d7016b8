/* `top` as plain text, for pipes and for what stays on the terminal afterwards. */
#pragma once

#include <stdio.h>

#include "tui/top_table.h"

/* What is being sampled, and how. */
struct top_source {
    const char *target; /* a command line, or a phrase */
    const char *python; /* its version; "" when unknown, or there may be several */
    const char *sampler;
    uint32_t rate;
    struct losses losses;
};

/* A new string such as "bpf sampler at 100 Hz, none lost". */
char *top_source_describe(const struct top_source *source);
void top_report(struct top_stats *stats, const struct top_source *source,
                const struct top_query *query, size_t most_rows, FILE *out);
