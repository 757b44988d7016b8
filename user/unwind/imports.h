/* Folds importlib's frames into [import NAME]. */
#pragma once

#include "unwind/frame_values.h"
#include "unwind/trace.h"

/* Rewrites the trace's frames in place. `values` are those of its snapshot. */
void imports_fold(struct trace *trace, const struct frame_value *values, struct profile *tables);
