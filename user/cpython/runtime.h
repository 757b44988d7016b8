/* Finding CPython in a process. */
#pragma once

#include "base/error.h"
#include "cpython/layout.h"
#include "elf/binary.h"
#include "proc/space.h"
#include "walk_layout.h"

struct py_version {
    uint8_t major; /* 0 when unknown */
    uint8_t minor;
    uint8_t patch;
    bool free_threaded;
    char text[24]; /* "3.13.1", "3.14.0rc1" or "3.13.1t" */
};

/* Plain data: a forked child takes a copy of its parent's. */
struct py_runtime {
    struct py_version version;
    struct py_layout layout; /* layout.walk is the walker's part */
    struct walk_roots roots;
    uint64_t address; /* of _PyRuntime; 0 before 3.7 */
};

enum py_search {
    PY_FOUND,       /* it may have no interpreter yet, as just after exec */
    PY_ABSENT,      /* not Python, or libpython is not loaded yet */
    PY_UNSUPPORTED, /* CPython, but of a version or build that has no layout */
    PY_UNREADABLE,  /* the process is gone or may not be read: see err->code */
};

/* Refreshes the space's mappings and searches them by content. Fills `err` unless it finds one.
 * `forced` overrides the detected version unless its major is 0. */
enum py_search py_runtime_find(struct py_runtime *runtime, struct space *space,
                               struct binary_cache *binaries, const struct py_version *forced,
                               struct error *err);

/* Reads "3.12", "3.12.1" or "3.13t", and refuses a version that has no layout. */
bool py_version_parse(struct py_version *version, const char *text, struct error *err);
