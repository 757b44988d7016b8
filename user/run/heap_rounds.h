/* Looks at heaps once, or from time to time for a while, until Ctrl-C or the targets' end. */
#pragma once

#include "heap/tally.h"

struct heap_config {
    const struct target_spec *targets;
    const char *core;  /* or NULL */
    uint64_t duration; /* 0 for one look */
};

/* Fills a zeroed tally, and finishes it. Fails when nothing could be read. Otherwise `problems`, an
 * array, says why it is less than was asked for, unless the user stopped it. */
bool heap_rounds_run(struct heap_tally *tally, const struct heap_config *config,
                     struct error **problems, struct error *err);
