/* Which ways of taking a snapshot work here. Each function prints a line for each thing that it
 * checks, with the remedy where there is one, and says whether any way is left. */
#pragma once

#include <sys/types.h>

#include "cpython/version.h"

bool check_host(void);
/* `forced` overrides detection unless its major is 0. */
bool check_process(pid_t pid, const struct py_version *forced);
