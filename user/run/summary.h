/* The lines that close a run: what was kept, and what was not and why. */
#pragma once

#include "sampler/sampler.h"

/* Whether the targets have children that are not followed, and that log_summary speaks of. */
bool summary_advises_subprocesses(const struct sampler_status *status);
void log_summary(const struct sampler_status *status);
/* The part of it that says which processes could not be profiled, if any. */
void log_skipped(const struct sampler_status *status);
