/* The entries of dicts and the attributes of instances. A search ends only with the table or at a
 * failed read, so give these a rationed_memory. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

struct py_item {
    uint64_t key;
    uint64_t value;
};

/* An array of the first `limit` items. Empty when the dict is unreadable or makes no sense. */
struct py_item *py_dict_items(const struct py_runtime *runtime, struct memory *memory,
                              uint64_t dict, size_t limit);
/* The value under a key that is a str, or 0. */
uint64_t py_dict_get(const struct py_runtime *runtime, struct memory *memory, uint64_t dict,
                     const char *key);
/* What an instance or a module has under `name` in its __dict__, or 0. The dict need not exist. */
uint64_t py_attribute_get(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                          const char *name);
