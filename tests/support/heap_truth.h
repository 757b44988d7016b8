/* Compares a look at a heap with what the target says of itself. */
#pragma once

#include "support/heap.h"

/* With every path. */
json_t *heap_of_sleeper(const struct process *target);
/* For the lines "exact" and "holds" of tests/targets/heap/holders.py. */
void assert_planted(json_t *heap, const struct process *target);
