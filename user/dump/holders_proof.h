/* Who holds one of Python's locks. */
#pragma once

#include "dump/holders_state.h"

struct holder python_holder_find(struct python_locks *locks, const struct python_wait *wait);
