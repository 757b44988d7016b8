/* Whether a profile is a whole run or a slice of time. A run's length is a finding, and a slice's
 * is the choice of whoever recorded it, so the two are compared differently. */
#pragma once

#include <stdint.h>

enum extent_kind {
    EXTENT_UNKNOWN, /* also a process that we joined midway and that ended by itself */
    EXTENT_SLICE,
    EXTENT_RUN, /* a launched command, from its start to its end */
};

/* What a recording of several windows is shows only at its end. So its windows form a series, and
 * the last one speaks for all. */
struct profile_extent {
    enum extent_kind kind;
    uint64_t series;  /* its id; 0 for a profile that stands alone */
    uint64_t windows; /* of the whole series, in its last window; else 0 */
};

struct extent_text {
    char text[64];
};

/* "KIND", "KIND/SERIES" or "KIND/SERIES/WINDOWS". A zeroed extent is "". */
struct extent_text extent_spell(struct profile_extent extent);
/* What is not understood is unknown. */
struct profile_extent extent_parse(const char *text);
