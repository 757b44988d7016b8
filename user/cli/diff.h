/* The values that only `pybpf diff` takes. */
#pragma once

#include "cli/options.h"

extern const struct value_kind diff_format_value; /* const char *: the format's name */
extern const struct value_kind percent_value;     /* double, above 0 even for "0" */
extern const struct value_kind per_value;         /* enum compare_per */
