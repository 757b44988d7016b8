/* Recording tests/targets/record/families.py, which lists every stack that it can have. */
#pragma once

#include "support/recording.h"

/* docs/record.md says which releases are caught mid-change, and how often. */
#define MID_CHANGE_PYTHONS(X, ...) X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__)

/* Asserts that each stack is possible, and that each family of chains has one. */
struct recording *record_families(const struct python *python,
                                  const struct process_options *options, const char *const flags[]);
void assert_all_possible(const struct recording *recording, const struct process *target);
void assert_few_lost(const struct recording *recording, const struct python *python);

void check_families_with_native_frames(const struct python *python);
void check_families_with_idle_threads(const struct python *python);
