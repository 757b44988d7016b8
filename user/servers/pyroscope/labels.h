/* Fits labels to Pyroscope's rules, such that those that differ stay different. */
#pragma once

#include "profile/labels.h"

#define PYROSCOPE_LABEL_SERVICE "service_name"
#define PYROSCOPE_LABEL_SPY "pyroscope_spy"
/* Of a sample. The server's default is 30 for a series, and it adds some itself. */
#define PYROSCOPE_MAX_LABELS 24

/* Whether a label goes on samples. Each set of labels becomes a series, so the thread's and
 * the pid stay behind; the service goes on the request. */
bool pyroscope_takes_label(const struct text_label *label);
/* A new string. One that is too long is cut, and ends in a hash of the whole. */
char *pyroscope_fit_value(const char *value);
labels_id pyroscope_fit_labels(struct profile *part, const struct label_set *labels);
