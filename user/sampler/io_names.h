/* What a peer or a file is called in a profile: as in a dump, but with "*" for what differs from
 * one connection or temporary file to the next, so that there is a bounded number of names. */
#pragma once

#include "base/map.h"
#include "descriptor_copy.h"

struct io_name {
    char text[DESCRIPTOR_NAMES_MOST + 2 * DESCRIPTOR_NAME_SIZE]; /* "" when there is none */
    bool is_accepted;                                            /* of a connection */
};

/* Those given out so far, by their hashes. A zeroed struct has none. */
struct io_names {
    struct map given;
    struct map families; /* how many are in each folder, or on each host */
};

void io_names_deinit(struct io_names *names);

/* As descriptor_describe would have had it. `size` is that of the range. */
void io_name_from_copy(struct io_name *name, const struct descriptor_copy *copy, size_t size);
/* Turns such a name into a profile's. False when it tells nothing, or there are too many. */
bool io_names_admit(struct io_names *names, struct io_name *name);
