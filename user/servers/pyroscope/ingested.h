/* What pybpf 0.1.0 sent to /ingest. */
#pragma once

#include "servers/split.h"

/* Whether a label goes on samples. Each set of labels becomes a series, so the thread's and
 * the pid stay behind; the service goes on the request. */
static inline bool pyroscope_takes_label(const struct text_label *label)
{
    return label->class != LABEL_OF_THREAD && !text_equal(label->key, LABEL_PID) &&
           !text_equal(label->key, LABEL_SERVICE);
}

/* As in struct split_rules. */
size_t pyroscope_count_ingested(const struct profile *window, const struct placed_sample *placed,
                                uint32_t parts);
