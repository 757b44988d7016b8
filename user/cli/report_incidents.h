/* `pybpf report --incidents`: lists stored incidents, and groups them. */
#pragma once

#include "cli/options.h"

bool report_incidents(const struct options *options, struct error *err);
