/* The rows of a text table: what each function, line, library or import costs, the most first. */
#pragma once

#include "analysis/function_table.h"

#define ALL_ROWS UINT32_MAX

enum table_rows {
    ROWS_FUNCTIONS,
    ROWS_LINES,
    ROWS_LIBRARIES,
    ROWS_IMPORTS,
};

enum table_order {
    ORDER_DEFAULT,
    ORDER_OWN,
    ORDER_TOTAL,
};

/* A zeroed struct asks for functions by their own weight, and as many as fit. */
struct table_options {
    unsigned rows;  /* enum table_rows */
    unsigned order; /* enum table_order */
    uint32_t limit;
    bool only_python; /* a stack without Python frames counts in the sum alone */
};

struct cost {
    const char *label;
    struct weight own, total;
    bool is_group; /* of --group-by; these come first */
};

struct costs {
    struct cost *rows; /* array */
    struct weight sum;
    struct function_table table;
    struct interner labels;
};

/* Time that a function spends waiting, or has others spend, gets a row such as "[lock] in f". The
 * limit is left to the caller. */
void costs_init(struct costs *costs, const struct profile *profile,
                const struct table_options *options);
void costs_deinit(struct costs *costs);
