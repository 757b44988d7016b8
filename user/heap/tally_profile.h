/* A heap as a profile in bytes, for the formats, `report` and `diff`. */
#pragma once

#include "heap/tally.h"
#include "profile/profile.h"

/* Of a finished tally. Each frame is named by its whole path, so that tables tell all apart. */
struct profile *heap_tally_profile(const struct heap_tally *tally);
