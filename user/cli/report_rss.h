/* `pybpf report --rss`: how each process's memory grew over the stored windows. */
#pragma once

#include "cli/options.h"

bool report_rss(const struct options *options, struct error *err);
