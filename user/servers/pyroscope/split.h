/* Reshapes a window to Pyroscope's rules. */
#pragma once

#include "profile/labels.h"

#define PYROSCOPE_LABEL_SERVICE "service_name"
#define PYROSCOPE_LABEL_SPY "pyroscope_spy"

/* Ledgers name a window's samples by their places in one order, which must never change: by the
 * bytes of their service, and then as in the file. */
struct placed_sample {
    const char *service;
    const struct sample *sample;
};

/* A piece of a window that belongs to one service and is within the server's default limits. */
struct pyroscope_part {
    const char *service; /* lasts as long as the window */
    struct profile *profile;
    uint32_t first, end; /* the places of its samples */
};

/* Gives an array, always the same. It leaves out the `ingested` parts that pybpf 0.1.0 sent. */
struct pyroscope_part *pyroscope_split(const struct profile *window, uint32_t ingested);
void pyroscope_free_parts(struct pyroscope_part **parts);

/* Whether a label goes on samples. Each set of labels becomes a series, so the thread's and
 * the pid stay behind; the service goes on the request. */
bool pyroscope_takes_label(const struct text_label *label);
/* A new string. One that is too long is cut, and ends in a hash of the whole. */
char *pyroscope_fit_value(const char *value);

/* How many of the array `placed` were in the first `parts` of pybpf 0.1.0. */
size_t pyroscope_count_ingested(const struct profile *window, const struct placed_sample *placed,
                                uint32_t parts);
