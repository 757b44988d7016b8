/* What grew and what shrank between two profiles, beyond what sampling alone would explain. */
#pragma once

#include <stdio.h>

#include "profile/match.h"
#include "profile/function_table.h"

struct compare_options {
    bool by_share; /* judge each function's share of the whole, in place of its time */
    bool timed;    /* false when only the counts are real */
    /* How long each side was recorded. When both are set, BEFORE's times are scaled to AFTER's. */
    uint64_t recorded[SIDES];
    const char *names[SIDES]; /* for a page to call the sides by */
};

struct change {
    struct weight weights[SIDES]; /* as sampled */
    double times[SIDES];          /* in nanoseconds, scaled */
    double shares[SIDES];         /* from 0 to 1 */
    double growth;                /* as a part of all of BEFORE's time, or the change in share */
    bool significant;
};

struct changed_function {
    const char *label;
    struct change own, total;
};

struct comparison {
    struct compare_options options;
    struct profile *matched[SIDES];
    struct function_table tables[SIDES];
    double scale; /* of BEFORE's times */
    struct change whole;
    size_t function_count;
    /* An array, from the most grown to the most shrunk, of those with a significant change. */
    struct changed_function *functions;
};

/* Both profiles have samples, with nanoseconds. */
void comparison_init(struct comparison *comparison, struct profile *const profiles[SIDES],
                     const struct compare_options *options);
void comparison_deinit(struct comparison *comparison);

/* The largest significant growth, or 0. `label` is set to what grew. */
double comparison_worst_growth(const struct comparison *comparison, const char **label);

/* A failed write to `out` is the caller's to find. */
void comparison_write_table(const struct comparison *comparison, FILE *out);
void comparison_write_json(const struct comparison *comparison, FILE *out);
