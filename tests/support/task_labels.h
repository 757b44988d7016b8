/* Checks the label `task` in recordings of tests/targets/record/stepping.py. */
#pragma once

#include "support/recording.h"

/* Records it at 10 kHz, and asserts that no sample has a label other than that of its innermost
 * task. Gives the share of a thread's samples inside a task that have theirs. */
double record_task_labels(const struct python *python, const char *sampler, const char *mode,
                          const char *seconds, const char *length);
