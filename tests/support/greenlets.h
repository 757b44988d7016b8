/* Dumps of tests/targets/greenlets/quiet.py, against what it says of itself. */
#pragma once

#include "support/dump.h"

#define QUIET_GREENLETS "greenlets/quiet.py"

/* The dump has the greenlets that the target expects, each on its thread, and no others. */
void assert_greenlets_expected(const struct process *target, json_t *dump);
