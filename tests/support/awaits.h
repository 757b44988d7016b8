/* Profiles of tasks, against the clocks of a target that prints "took NAME SECONDS". */
#pragma once

#include "support/recording.h"

/* What such a recording is made at. */
#define AWAITS_RATE 500

/* The sum of those lines. */
double took(const struct process *target, const char *name);
/* Asserts that the samples that match `pattern` stand for `truth` seconds. At most `most` tasks
 * were there at once, within `span` seconds. */
void assert_agrees(const struct recording *recording, const char *pattern, double truth, int most,
                   double span);
