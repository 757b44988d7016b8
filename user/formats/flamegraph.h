/* Interactive SVG flame graphs. A failed write to `out` is the caller's to find. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Frames match by their labels, so leave out of both what should not count, such as lines. */
void flamegraph_write_diff(const struct profile *before, const struct profile *after, FILE *out);
