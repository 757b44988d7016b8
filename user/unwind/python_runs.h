/* Splits a snapshot's Python frames by the evaluator calls that run them. */
#pragma once

#include "native/merge.h"
#include "snapshot.h"
#include "walk_layout.h"

/* `stack` is the thread's C stack at the time of the snapshot. */
void python_runs_find(struct python_runs *runs, const struct snapshot *snapshot,
                      const struct walk_layout *layout, struct memory *stack);
