/* Most of the cost of reading a profile is in its stacks, which sums do not need. */
#pragma once

#include <stddef.h>

/* Gives an array: the same profile without incidents, and with no frame but a stack's innermost if
 * that is a wait. NULL for anything that is not laid out as we write it. */
char *skim_pprof(const char *bytes, size_t size);
