/* Decides which spellings of a file or a function are the same code at different times. They are
 * not if they ran side by side, unless one was just taking the other's place. */
#pragma once

#include <stdbool.h>

#include "profile/profile.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

/* A file at one path, or a function at one line. Only those of one family can be the same code. */
struct variant {
    uint32_t family;
    const char *path; /* NULL for a function; those of a family have equally many parts */
    int64_t line;
    struct lifetime seen[SIDES];
    /* Set by variants_join. */
    const struct variant *newest; /* of those that are the same code */
    bool has_siblings;            /* whether its family holds other code too */
};

/* Takes an array. `continuous` says that both sides are unbroken recordings, in which a deploy may
 * be caught halfway. */
void variants_join(struct variant *variants, bool continuous);
