/* Which C functions only carry a call from one place to another, and say nothing of the work. */
#pragma once

#include <stdbool.h>

/* For a function in the interpreter's own binary. */
bool plumbing_in_interpreter(const char *name);
/* For any other: Cython's call helpers, and what Python's headers inline. */
bool plumbing_in_extension(const char *name);
/* Whether the binary at `path` is the C library, which starts every thread. */
bool plumbing_is_c_library(const char *path);
