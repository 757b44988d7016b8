/* The content of str, unicode and bytes objects. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

/* Where the characters of an object are. */
struct py_characters {
    uint64_t address;
    uint64_t count;
    uint8_t width; /* in bytes: Latin-1, UCS-2 or UCS-4 */
};

/* Of a str in Python 3, and of a unicode in 2.7. False when the object makes no sense as one. */
bool py_unicode_locate(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                       struct py_characters *characters);
/* Of a bytes in Python 3, and of a str in 2.7. */
bool py_bytes_locate(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_characters *characters);

/* The version's own str as clean UTF-8, or NULL. CUT_MARK stands for what is past `limit`. */
char *py_str_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                  size_t limit);
