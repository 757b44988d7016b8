/* ClickHouse's RowBinary format. Values travel in it, so none is ever quoted into SQL. */
#pragma once

#include "base/cursor.h"
#include "profile/labels.h"

/* These append to the array `*rows`. An array in a row is its length and then its elements. */
void row_put_uint(uint8_t **rows, uint64_t value, size_t size);
void row_put_length(uint8_t **rows, uint64_t length);
void row_put_string(uint8_t **rows, const char *text);
/* The columns label_keys and label_values. */
void row_put_labels(uint8_t **rows, const struct label_set *labels);
/* The columns of pybpf_stacks after the id. */
void row_put_stack(uint8_t **rows, const struct profile *profile, struct stack stack);

/* Never more than the bytes that are left, since every element takes at least one. */
size_t row_take_length(struct cursor *rows);
/* A Float64, as sums are taken, since integers would wrap round in silence. */
uint64_t row_take_sum(struct cursor *rows);
string_id row_take_string(struct cursor *rows, struct profile *profile);
stack_id row_take_stack(struct cursor *rows, struct profile *profile);
