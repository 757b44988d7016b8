/* Cuts a window into parts that keep Pyroscope's rules. OTLP's keep them too, since Pyroscope may
 * stand behind any Collector. */
#pragma once

#include "profile/labels.h"

#define PYROSCOPE_LABEL_SERVICE "service_name"
#define PYROSCOPE_LABEL_SPY "pyroscope_spy"
#define DEFAULT_SERVICE "python"

/* Ledgers name a window's samples by their places in one order, which must never change: by the
 * bytes of their service, and then as in the file. */
struct placed_sample {
    const char *service;
    const struct sample *sample;
};

/* A piece of a window that belongs to one service and is within the default limits. */
struct window_part {
    const char *service; /* lasts as long as the window */
    struct profile *profile;
    uint32_t first, end; /* the places of its samples */
};

/* What differs between protocols. */
struct split_rules {
    /* "" for none. */
    const char *(*service_of)(const struct label_set *labels);
    /* Gives an array of those that go on a sample. Where they are too many, the last are joined. */
    struct text_label *(*choose_labels)(const struct label_set *labels);
    bool keeps_dots; /* in keys */
    /* How many of the array `placed` were in the first `parts` that pybpf 0.1.0 sent. NULL for a
     * protocol that it did not speak. */
    size_t (*count_ingested)(const struct profile *window, const struct placed_sample *placed,
                             uint32_t parts);
};

/* Gives an array, always the same. `state` is the window's in the ledger. */
struct window_part *split_window(const struct profile *window, const struct split_rules *rules,
                                 uint32_t state);
void split_free_parts(struct window_part **parts);
/* A new string. One that is too long is cut, and ends in a hash of the whole. */
char *split_fit_value(const char *value);
