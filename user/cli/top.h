/* `pybpf top`. */
#pragma once

#include "cli/options.h"

extern const struct value_kind top_view_value; /* unsigned: an enum top_view */
