/* What a live viewer has seen, in bounded memory. The past is kept ever more coarsely, and is
 * forgotten, oldest first, only when that is not enough. */
#pragma once

#include "profile/window.h"

struct history_limits {
    size_t slices;
    size_t samples;
    size_t table_bytes; /* of names, frames, stacks and origins */
};

struct history {
    struct profile *profile; /* the tables and the info; it has no samples */
    struct slice *slices;    /* array */
    struct history_limits limits;
};

void history_init(struct history *history, struct history_limits limits);
void history_deinit(struct history *history);
/* `next` is the profile of the span of time after the last. */
void history_append(struct history *history, const struct profile *next);
