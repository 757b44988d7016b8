/* The built-in objects: types, integers, strings, dicts and the attributes of instances. */
#pragma once

#include "cpython/runtime.h"
#include "cpython/view.h"

/* A freed object keeps most of its bytes, but not its reference count. */
bool py_object_is_alive(const struct py_runtime *runtime, struct memory *memory, uint64_t object);
uint64_t py_type_of(const struct py_runtime *runtime, struct memory *memory, uint64_t object);
/* 0 when unreadable. */
uint64_t py_type_flags(const struct py_runtime *runtime, struct memory *memory, uint64_t type);
/* Both give clean UTF-8, or NULL. */
char *py_c_name_read(struct memory *memory, uint64_t address);
char *py_type_name(const struct py_runtime *runtime, struct memory *memory, uint64_t type);

struct py_integer {
    uint64_t magnitude;
    bool negative;
    bool too_large; /* for `magnitude` */
};

/* False when the object is no integer. */
bool py_integer_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_integer *integer);
/* The same, with its type read from `view->fixed`. */
bool py_integer_view(const struct py_runtime *runtime, struct py_view *view, uint64_t object,
                     struct py_integer *integer);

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

/* A new string of clean UTF-8, from characters of that width. */
char *py_characters_decode(const void *bytes, size_t byte_count, uint8_t width);
/* The version's own str as clean UTF-8, or NULL. CUT_MARK stands for what is past `limit`. */
char *py_str_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                  size_t limit);

struct py_item {
    uint64_t key;
    uint64_t value;
};

/* A search of a dict ends only with its table or at a failed read, so give these a
 * rationed_memory. */

/* An array of the first `limit` items. Empty when the dict is unreadable or makes no sense. */
struct py_item *py_dict_items(const struct py_runtime *runtime, struct memory *memory,
                              uint64_t dict, size_t limit);
/* The same for the __dict__ of an instance, which need not exist. */
struct py_item *py_instance_items(const struct py_runtime *runtime, struct py_view *view,
                                  uint64_t object, size_t limit);
/* The value under a key that is a str, or 0. */
uint64_t py_dict_get(const struct py_runtime *runtime, struct memory *memory, uint64_t dict,
                     const char *key);
/* What an instance or a module has under `name` in its __dict__, or 0. The dict need not exist. */
uint64_t py_attribute_get(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                          const char *name);
/* The same, with types and names read from `view->fixed`. */
uint64_t py_attribute_view(const struct py_runtime *runtime, struct py_view *view, uint64_t object,
                           const char *name);
