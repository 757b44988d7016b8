/* Own and total weight of each function, or of each line. "Own" is the weight of the stacks that
 * end in it. "Total" is that of the stacks that hold it, once each however deep it recurses. */
#pragma once

#include "analysis/call_tree.h"

struct function_row {
    /* By frame_label, and lasts as long as the table. Where functions would share one, it gets the
     * whole path or the first line that tells them apart. */
    const char *label;
    uint64_t identity; /* the same in every table and profile */
    enum frame_kind kind;
    bool shows_path, shows_line;
    uint32_t caller; /* see function_table_named_row */
    struct weight own;
    struct weight total;
    uint64_t last_stack; /* the table's stack_count when it was last counted */
};

/* A zeroed struct is an empty table of functions. */
struct function_table {
    bool by_line;
    struct function_row *rows; /* array, in order of first sight */
    struct weight sum;
    struct interner keys;
    struct interner long_labels;
    struct map first_rows;    /* by the hash of the start of a key: the first row that has it */
    uint32_t *rows_of_frames; /* array, by frame id: the row's index plus one, or 0 */
    uint64_t stack_count;
};

void function_table_deinit(struct function_table *table);

/* The index of the row that a frame counts towards. Every call takes the same profile. */
uint32_t function_table_row(struct function_table *table, const struct profile *profile,
                            frame_id frame);
/* A row that stands for no one frame. Those of one name are told apart by `caller`, which is 0 or a
 * row's index plus one. A table that has such rows cannot be carried over. */
uint32_t function_table_named_row(struct function_table *table, const char *name, uint32_t caller);
/* The row "LEAF in CALLER", which is the same in every table that has the caller's. */
uint32_t function_table_row_in(struct function_table *table, const struct profile *profile,
                               frame_id leaf, frame_id caller);
/* Adds a stack that is given as at least one row, outermost first. */
void function_table_add_rows(struct function_table *table, const uint32_t *rows, size_t depth,
                             struct weight weight);
void function_table_add(struct function_table *table, const struct profile *profile,
                        struct stack stack, struct weight weight);
/* The same, but unless `caller` is 0 the own weight goes to function_table_row_in's row. */
void function_table_add_in(struct function_table *table, const struct profile *profile,
                           struct stack stack, frame_id caller, struct weight weight);
/* Readies the table for another profile, and keeps at most `limit` rows: those with the greatest
 * totals. Gives an array of the indexes that they had. */
uint32_t *function_table_carry_over(struct function_table *table, size_t limit);
