/* Decides which live processes are ranks, by what their parents and children claim, and notices
 * when a program sets its rank later. Only for this folder. */
#pragma once

#include "targets/candidate.h"

/* Fills in the rank of a Python that has just been found. */
void rank_watch_begin(struct targets *targets, struct candidate *candidate,
                      struct process_info *info);
/* What a forked child inherits is not true of it. */
void rank_watch_fork(struct targets *targets, struct candidate *child,
                     const struct candidate *parent, struct process_info *info);
