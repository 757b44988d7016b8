/* Compares the values of one label, function by function, and finds those that stand out. */
#pragma once

#include "analysis/function_table.h"

/* Of a value from the others, in one function. */
struct difference {
    uint32_t function;
    double excess; /* in the profile's values, or else its counts; negative for less */
};

struct compared_value {
    const char *name; /* "rank=2" */
    struct weight sum;
    struct difference *differences; /* array, of those beyond chance */
    double sum_excess;              /* likewise; else 0 */
    double oddness;                 /* its greatest difference, as the verdict counts them */
};

struct value_cell {
    uint32_t value;
    struct weight weight; /* with what the function calls */
};

struct value_row {
    struct value_cell *cells; /* array, of the values that have any */
    size_t depth;             /* the least at which it was seen */
    bool is_collective;       /* ranks wait for each other in it */
    uint64_t last_stack;
};

enum odd_verdict {
    ODD_NONE,    /* the differences are small, or within chance */
    ODD_IN_MIX,  /* a few spend their time in other functions */
    ODD_IN_SUM,  /* a few have more or less time in all */
    ODD_DIVERSE, /* they differ, and too many to be the exceptions */
};

struct value_comparison {
    const struct profile *profile;
    const char *key;
    struct function_table functions;
    struct value_row *rows;        /* array, as the functions' */
    struct compared_value *values; /* array */
    uint32_t *order;               /* array of their indexes: the odd ones, then by name */
    struct weight sum, unlabelled;
    bool is_in_step; /* they are parts of one job, so their times compare as well as their shares */
    enum odd_verdict verdict;
    size_t odd_count;
};

/* Each stack of `profile`, which it borrows, starts with the frame of its value, as grouping by
 * `key` makes it. `real_counts` is the least part of a count that was really sampled. */
bool value_comparison_init(struct value_comparison *comparison, const struct profile *profile,
                           const char *key, double real_counts, struct error *err);
void value_comparison_deinit(struct value_comparison *comparison);

struct weight value_weight_in(const struct value_comparison *comparison, uint32_t value,
                              uint32_t function);
/* The function that best explains a value's excess (`sign` 1) or its lack (-1). NULL for none. */
const struct difference *value_explain(const struct value_comparison *comparison, uint32_t value,
                                       int sign);
/* Whether the others wait for it in a collective. */
bool value_is_straggler(const struct value_comparison *comparison, uint32_t value);
