/* Which libraries each Python call has been seen in. The C stack of a thread that is running on
 * another CPU cannot be had, but its Python frames can, and they say which call it is in. */
#pragma once

#include "base/map.h"
#include "snapshot.h"
#include "unwind/libraries.h"

/* An instruction and those of its nearest callers, with or without the GIL. */
struct call_site {
    uint64_t key;
    bool is_attached;
};

/* That a call leads into a library. */
struct site_claim {
    struct call_site site;
    uint64_t library;
};

/* A zeroed struct knows nothing. */
struct call_sites {
    struct map sightings; /* how many, by site, and by site and library */
};

struct call_site call_site_of(const struct snapshot *snapshot);

void call_sites_note(struct call_sites *sites, struct call_site site,
                     const struct library_set *called);
bool call_sites_bear_out(const struct call_sites *sites, struct site_claim claim);
/* Whether it has been seen often enough to go by what it was not seen in. */
bool call_sites_is_familiar(const struct call_sites *sites, struct call_site site);
void call_sites_deinit(struct call_sites *sites);
