/* The spelling of values that contain no others. Each gives a new string, or NULL when the object
 * is unreadable. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

char *py_spell_integer(const struct py_runtime *runtime, struct memory *memory, uint64_t object);
/* Both show `limit` characters at most. */
char *py_spell_unicode(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                       size_t limit);
char *py_spell_bytes(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     size_t limit);
/* None, a bool, a float or a numpy scalar. NULL also when `type_name` is none of those. */
char *py_spell_by_type_name(const struct py_runtime *runtime, struct memory *memory,
                            uint64_t object, const char *type_name);
