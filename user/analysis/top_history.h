/* The stacks that `top` keeps, for callers and callees and for saving. */
#pragma once

#include "analysis/top_stats.h"
#include "base/util.h"
#include "profile/copier.h"

#define TOP_HISTORY_LIMIT (8 * MIB)
#define RARE_STACKS "[rare stacks]"

/* Copies every sample into about half of the limit. The heaviest stacks stay whole. The next keep
 * only their innermost frame, under RARE_STACKS, and the lightest not even that. */
void top_history_condense(struct profile *from, struct profile *to);
/* A new profile of the samples in the scope, for the caller to give a title and losses. */
struct profile *top_history_export(struct top_stats *stats);
