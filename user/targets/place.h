/* Whether a candidate is in the cgroups that are profiled, and what a change of them does to it. */
#pragma once

#include "targets/candidate.h"

/* Whether it can be selected, or cease to be, by a move. */
bool place_binds(const struct targets *targets, const struct candidate *candidate);
bool place_admits(const struct targets *targets, const struct candidate *candidate,
                  const struct process_origin *origin);
/* Whether its labels are the same in `cgroups`, and it is no more or less selected. */
bool place_is_same(const struct targets *targets, const struct candidate *candidate,
                   const char *cgroups);
/* Reads nothing of the process, which may be gone. Its image stays, so the snapshots that are on
 * their way still count, in the new place. */
void place_change(struct targets *targets, struct candidate *candidate, const char *cgroups,
                  uint64_t time);
/* Of one that is selected and runs no Python: its children are not to be, once it has left. */
void place_check(struct targets *targets, struct candidate *candidate);
/* Its Python is lost, and found again with that origin, which this takes over. */
void place_relabel(struct targets *targets, struct candidate *candidate,
                   struct process_origin origin, uint64_t time);
/* The same, with that rank. */
void place_change_rank(struct targets *targets, struct candidate *candidate, struct rank rank,
                       uint64_t time);
