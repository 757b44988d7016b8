/* Splits a chain of Python frames by the evaluator calls that run them. */
#pragma once

#include "unwind/native_frames.h"

/* `stack` is the thread's C stack at the time of the snapshot. */
void python_runs_find(struct python_runs *runs, const struct snapshot *snapshot,
                      const struct python_chain *chain, struct memory *stack);
