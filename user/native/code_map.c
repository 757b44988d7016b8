/* A mapping's binary is opened when a frame first lands in it. */
#include "native/code_map.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"

#define RECENT_BITS 9
/* A library can be closed and another opened at its address, which no missing address betrays. */
#define MAPPINGS_LIFETIME (500 * MILLISECOND)
#define ERA_LENGTH (30 * SECOND)

struct region {
    struct mapping mapping; /* a copy, with its own path */
    struct binary *binary;  /* NULL for generated code, and for a damaged file */
    uint64_t bias;
    struct site opaque; /* stands for every address where there is no binary */
};

struct recent_site {
    uint64_t address;
    struct site *site;
};

struct code_map {
    struct space *space;
    struct binary_cache *binaries;
    struct map regions;      /* by start */
    struct region **retired; /* array: unmapped, but the current stack may still point into them */
    uint64_t refreshed;      /* 0 while the mappings are those that the space came with */
    uint64_t expires;
    uint64_t stack_time;
    uint64_t era; /* of `recent`; see module_enter_era */
    struct recent_site recent[1 << RECENT_BITS];
};

static void region_destroy(struct region *region)
{
    binary_release(region->binary);
    array_free(region->opaque.places);
    free(region->mapping.path);
    free(region);
}

static struct region *region_create(struct code_map *map, const struct mapping *mapping)
{
    struct region *region = xcalloc(1, sizeof(*region));
    region->mapping = *mapping;
    region->mapping.path = utf8_clean(mapping->path, strlen(mapping->path));
    region->binary = binary_acquire(map->binaries, map->space, mapping);
    if (region->binary && !binary_load_bias(region->binary, map->space, mapping, &region->bias))
        binary_release(TAKE(region->binary));
    if (!region->binary) {
        region->opaque.role = SITE_ORDINARY;
        array_push(region->opaque.places,
                   (struct place){.name = mapping->inode ? "[unreadable code]" : "[generated code]",
                                  .file = "",
                                  .binary = region->mapping.path,
                                  .build_id = ""});
        place_finish(region->opaque.places);
    }
    return region;
}

static bool is_still_mapped(const struct region *region, const struct space *space)
{
    const struct mapping *then = &region->mapping;
    const struct mapping *now = space_mapping_at(space, then->start);
    return now && now->start == then->start && now->offset == then->offset && now->executable &&
           mapping_same_file(now, then);
}

static void retire(struct code_map *map, struct region *region)
{
    map_remove(&map->regions, region->mapping.start);
    array_push(map->retired, region);
    memset(map->recent, 0, sizeof(map->recent));
}

/* An exited process keeps the mappings that it last had. */
static void refresh(struct code_map *map)
{
    struct error ignored;
    map->refreshed = clock_now();
    map->expires = map->refreshed + MAPPINGS_LIFETIME;
    map->space->refresh(map->space, &ignored);
    for (size_t i = map_length(&map->regions); i-- > 0;) {
        struct region *region = map_pointer_at(&map->regions, i);
        /* A file that seemed damaged may only have been half loaded. */
        if (!is_still_mapped(region, map->space) || (!region->binary && region->mapping.inode))
            retire(map, region);
    }
}

struct code_map *code_map_create(struct space *space, struct binary_cache *binaries)
{
    struct code_map *map = xcalloc(1, sizeof(*map));
    map->space = space;
    map->binaries = binaries;
    map->expires = clock_now() + MAPPINGS_LIFETIME;
    return map;
}

static void free_retired(struct code_map *map)
{
    while (array_length(map->retired))
        region_destroy(array_pop(map->retired));
}

void code_map_destroy(struct code_map *map)
{
    if (!map)
        return;
    map_free_with(&map->regions, region_destroy);
    free_retired(map);
    array_free(map->retired);
    free(map);
}

struct space *code_map_space(struct code_map *map)
{
    return map->space;
}

void code_map_prepare(struct code_map *map, uint64_t time)
{
    uint64_t era = clock_now() / ERA_LENGTH;
    if (era != map->era)
        memset(map->recent, 0, sizeof(map->recent));
    map->era = era;
    map->stack_time = time;
    if (time > map->expires)
        refresh(map);
    free_retired(map);
}

static struct region *region_at(struct code_map *map, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(map->space, address);
    if (!mapping || !mapping->executable)
        return NULL;
    struct region *region = map_get_pointer(&map->regions, mapping->start);
    /* Others refresh the space too. */
    if (region && is_still_mapped(region, map->space))
        return region;
    if (region)
        retire(map, region);
    region = region_create(map, mapping);
    map_put_pointer(&map->regions, mapping->start, region);
    return region;
}

static struct site *find_site(struct code_map *map, uint64_t address)
{
    struct region *region = region_at(map, address);
    if ((!region || !region->binary) && map->stack_time > map->refreshed) {
        refresh(map);
        region = region_at(map, address);
    }
    if (!region)
        return NULL;
    if (!region->binary)
        return &region->opaque;
    struct module *module = module_of(region->binary, region->mapping.path);
    module_enter_era(module, map->era);
    return module_site(module, address - region->bias, map->space);
}

struct site *code_map_site(struct code_map *map, uint64_t address)
{
    struct recent_site *recent = &map->recent[address * GOLDEN_RATIO >> (64 - RECENT_BITS)];
    if (recent->address != address || !recent->site) {
        struct site *site = find_site(map, address);
        *recent = (struct recent_site){address, site};
    }
    return recent->site;
}

bool code_map_follows_call(struct code_map *map, uint64_t address, uint64_t *target)
{
    const struct region *region = region_at(map, address);
    if (!region || !region->binary)
        return false;
    const uint8_t *code =
        elf_file_bytes(region->binary->file, address - region->bias - CALL_SIZE_MAX, CALL_SIZE_MAX);
    return code && arch_ends_with_call(code, address, target);
}
