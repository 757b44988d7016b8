/* Interactive SVG flame graphs. A failed write to `out` is the caller's to find. */
#pragma once

#include <stdio.h>

#include "profile/call_tree.h"

struct flamegraph {
    const struct call_tree *tree; /* sorted */
    const char *title;
    const char *subtitle;
    /* Colours each frame by how its share of the whole changed from SIDE_BASELINE to SIDE_MAIN. Its
     * width is the mean of the two shares, so code that only one side ran is there to see. */
    bool differential;
};

void flamegraph_write(const struct flamegraph *graph, FILE *out);
/* Frames match by their labels, so leave out of both what should not count, such as lines. */
void flamegraph_write_diff(const struct profile *before, const struct profile *after, FILE *out);
