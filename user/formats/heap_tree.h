/* Chooses the few paths that say most about a heap. */
#pragma once

#include "heap/tally.h"

struct heap_tree_row {
    uint32_t path;
    uint32_t depth; /* among the rows */
};

/* A new array of the largest paths that hold at least `least` bytes, each after the row that holds
 * it. Unrooted objects are left out, and so is a step through which nearly all goes one way. */
struct heap_tree_row *heap_tree_rows(const struct heap_tally *tally, size_t limit, uint64_t least);
/* A new array of the paths just below that one, the largest first. */
uint32_t *heap_tree_children(const struct heap_tally *tally, uint32_t parent);
