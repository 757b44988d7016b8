#include "sampler/call_sites.h"

#include "base/hash.h"
#include "proc/copied.h"

/* Enough to tell the uses of a wrapper apart, and few enough that a model's layers share a site. */
#define SITE_FRAMES 3
#define FAMILIAR_SIGHTINGS 3
#define ENTRIES_MOST (1 << 17)

struct call_site call_site_of(const struct snapshot *snapshot)
{
    bool is_attached = snapshot->flags & SNAPSHOT_ATTACHED;
    uint64_t parts[2 * SITE_FRAMES + 1] = {is_attached};
    const struct frame_copy *frames = snapshot_frames(snapshot);
    for (size_t i = 0, used = 1; i < snapshot->frame_count && used < COUNT_OF(parts); i++) {
        if (frames[i].owner >= OWNER_SHIM)
            continue;
        parts[used++] = frames[i].identity;
        parts[used++] = (uint32_t)frames[i].position;
    }
    return (struct call_site){hash_bytes(parts, sizeof(parts)), is_attached};
}

static uint64_t count_of(const struct call_sites *sites, uint64_t key)
{
    const uint64_t *count = map_find(&sites->sightings, key);
    return count ? *count : 0;
}

void call_sites_note(struct call_sites *sites, struct call_site site,
                     const struct library_set *called)
{
    if (map_length(&sites->sightings) >= ENTRIES_MOST)
        map_free(&sites->sightings);
    map_add(&sites->sightings, site.key, 1);
    for (size_t i = 0; i < called->count; i++)
        map_add(&sites->sightings, site.key ^ called->ids[i], 1);
}

/* Without the GIL a thread is certainly in a call. With it, any instruction may now and then free
 * an object of the library's. */
bool call_sites_bear_out(const struct call_sites *sites, struct site_claim claim)
{
    uint64_t inside = claim.library ? count_of(sites, claim.site.key ^ claim.library) : 0;
    return inside && (!claim.site.is_attached || 2 * inside > count_of(sites, claim.site.key));
}

bool call_sites_is_familiar(const struct call_sites *sites, struct call_site site)
{
    return count_of(sites, site.key) >= FAMILIAR_SIGHTINGS;
}

void call_sites_deinit(struct call_sites *sites)
{
    map_free(&sites->sightings);
}
