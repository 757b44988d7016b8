/* Which CPython a process runs. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct py_version {
    uint8_t major; /* 0 when unknown */
    uint8_t minor;
    uint8_t patch;
    bool free_threaded;
    bool debug;
    char text[24]; /* "3.13.1", "3.14.0rc1" or "3.13.1t"; "3.9" when the patch is unknown */
};

/* Whether it is 3.`minor` or later. */
static inline bool py_since(const struct py_version *version, unsigned minor)
{
    return version->major > 3 || (version->major == 3 && version->minor >= minor);
}

/* Reads "3.12", "3.12.1" or "3.13t". py_layout_load says whether it is supported. */
bool py_version_parse(struct py_version *version, const char *text, struct error *err);
/* Reads the version that `text` starts with. Gives what follows it, or NULL. */
const char *py_version_scan(struct py_version *version, const char *text);
/* From the form of PY_VERSION_HEX. */
struct py_version py_version_unpack(uint32_t packed, bool free_threaded);
