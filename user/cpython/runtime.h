/* Finding CPython in a process. */
#pragma once

#include "cpython/image.h"

/* Plain data: a forked child takes a copy of its parent's. */
struct py_runtime {
    struct py_version version;
    struct py_layout layout; /* layout.walk is the walker's part */
    struct walk_roots roots;
    uint64_t address; /* of _PyRuntime; 0 before 3.7 */
    /* Before 3.7 the GIL is in statics: the pointer to its lock in 2.7, its mutexes and condition
     * variables in 3.6. 0 for those that were not found. */
    uint64_t gil_statics[4];
    uint8_t unicode_width; /* 2.7: the bytes in a character of a unicode object */
};

/* Refreshes the space's mappings and searches them by content. Fills `err` unless it finds one.
 * `forced` overrides the detected version unless its major is 0. */
enum py_search py_runtime_find(struct py_runtime *runtime, struct space *space,
                               struct binary_cache *binaries, const struct py_version *forced,
                               struct error *err);
