/* Says which of Python's locks a thread sleeps on, and to what end. */
#pragma once

#include "dump/holders_search.h"

lock_finder find_python_lock;
void python_locks_destroy(struct python_locks *locks);
