/* Short descriptions of objects, made without running any of the target's code. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

/* Clean UTF-8 on one line, of about `budget` characters at most. "?" when unreadable. */
char *py_value_describe(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                        size_t budget);
