/* ClickHouse's RowBinary format. Values travel in it, so none is ever quoted into SQL. */
#pragma once

#include "base/clock.h"
#include "base/cursor.h"
#include "base/interner.h"
#include "profile/labels.h"
#include "profile/names.h"

/* The column `day`, in UTC. */
static inline uint64_t row_day_of(uint64_t time)
{
    return time / (86400 * SECOND);
}

/* These append to the array `*rows`. An array in a row is its length and then its elements. */
void row_put_uint(uint8_t **rows, uint64_t value, size_t size);
void row_put_length(uint8_t **rows, uint64_t length);
void row_put_string(uint8_t **rows, const char *text);
/* The columns label_keys and label_values. */
void row_put_labels(uint8_t **rows, const struct label_set *labels);
/* The columns day, start_ns and window_id. */
void row_put_window_key(uint8_t **rows, uint64_t window_id, const struct profile *window);
/* Those, and the ones up to `cut`. */
void row_put_window(uint8_t **rows, uint64_t window_id, const struct profile *window);
/* row_put_labels, after adding the window's extent to `labels`. */
void row_put_sample_labels(uint8_t **rows, struct label_set *labels,
                           const struct extent_text *extent);
/* The columns of pybpf_stacks after the id. */
void row_put_stack(uint8_t **rows, const struct profile *profile, struct stack stack);

/* Never more than the bytes that are left, since every element takes at least one. */
size_t row_take_length(struct cursor *rows);
/* A Float64, as sums are taken, since integers would wrap round in silence. */
uint64_t row_take_sum(struct cursor *rows);
const char *row_take_text(struct cursor *rows, struct interner *strings);
string_id row_take_string(struct cursor *rows, struct profile *profile);
stack_id row_take_stack(struct cursor *rows, struct profile *profile);
