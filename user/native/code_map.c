/* An address is looked up in the mappings of its stack's own moment. A mapping's binary is opened
 * when a frame first lands in it, and is used only if it is still the file that was mapped then. */
#include "native/code_map.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "proc/stack_mappings.h"

#define RECENT_BITS 9
#define ERA_LENGTH (30 * SECOND)
#define REGIONS_BEFORE_SWEEP 1024
/* Files are stamped by a clock that lags by up to a scheduler tick. */
#define FILE_CLOCK_LAG (10 * MILLISECOND)

/* A mapping that was there, and what tells its file from a later one with the same inode. */
struct mapping_sighting {
    struct mapping mapping;
    uint64_t head; /* the hash of the file's head, or 0 */
    uint64_t time; /* otherwise: when the file was as it was mapped */
    bool was_replaced;
};

struct region {
    char *path;
    struct binary *binary; /* NULL for generated code, and for a file that is damaged or gone */
    uint64_t bias;
    uint64_t time;      /* of the sighting that it was made for */
    bool is_gone;       /* so not even a name can be given */
    bool is_used;       /* since the last sweep */
    struct site opaque; /* stands for every address where there is no binary */
};

struct recent_site {
    uint64_t address;
    struct site *site;
};

struct code_map {
    struct space *space;
    struct binary_cache *binaries;
    struct map regions; /* by mapping and head */
    size_t sweep_at;
    struct region **retired; /* array: replaced, but the current stack may still point into them */

    /* Of the current stack. */
    uint64_t stack_time;
    const struct copied_range *copied;
    struct load_log *log;
    struct space baseline; /* one reading of the mappings, for what was loaded before the log */

    uint64_t era;     /* of `recent`; see module_enter_era */
    uint64_t version; /* likewise: equal for two stacks only if their mappings are */
    struct recent_site recent[1 << RECENT_BITS];
};

static void region_destroy(struct region *region)
{
    binary_release(region->binary);
    array_free(region->opaque.places);
    free(region->path);
    free(region);
}

static bool stands_still(const struct code_map *map)
{
    return !map->copied && !map->log;
}

/* An exited process keeps the mappings that it last had. */
static bool refresh(struct code_map *map)
{
    struct error ignored;
    return map->space->refresh(map->space, &ignored);
}

/* The same mapping as the space lists it, or NULL. The loader may have cut it shorter. */
static const struct mapping *as_listed(const struct code_map *map, const struct mapping *mapping)
{
    const struct mapping *listed = space_mapping_at(map->space, mapping->start);
    bool is_same = listed && (uint32_t)listed->inode == (uint32_t)mapping->inode &&
                   listed->start - listed->offset == mapping->start - mapping->offset;
    return is_same ? listed : NULL;
}

static bool has_head(struct binary *binary, uint64_t head)
{
    char bytes[BINARY_HEAD_SIZE] = {0};
    struct image *image = &binary->file->image;
    return image_read(image, 0, bytes, MIN(sizeof(bytes), image->size)) &&
           hash_bytes(bytes, sizeof(bytes)) == head;
}

static bool was_unchanged(const struct binary *binary, const struct mapping_sighting *seen)
{
    uint64_t lag = seen->was_replaced ? FILE_CLOCK_LAG : 0;
    return binary->changed + lag <= seen->time && seen->time <= binary->opened;
}

/* Whether the process has the mapping now, and has had it ever since the stack was taken. */
static bool is_still_mapped(struct code_map *map, const struct mapping *mapping)
{
    if (!refresh(map) || !as_listed(map, mapping))
        return false;
    if (map->copied)
        return true;
    struct load_found load;
    load_log_update(map->log, clock_now());
    return load_history_find(load_log_history(map->log, map->space->pid), mapping->start,
                             map->stack_time, &load) &&
           load.replaced == NEVER;
}

static bool is_right_binary(struct code_map *map, struct binary *binary,
                            const struct mapping_sighting *seen)
{
    if (stands_still(map) || !seen->mapping.inode)
        return true;
    if (binary && seen->head)
        return has_head(binary, seen->head);
    return (binary && was_unchanged(binary, seen)) || is_still_mapped(map, &seen->mapping);
}

static bool find_bias(const struct code_map *map, struct region *region,
                      const struct mapping *mapping)
{
    return stands_still(map) ? binary_load_bias(region->binary, map->space, mapping, &region->bias)
                             : binary_code_bias(region->binary, mapping, &region->bias);
}

static void make_opaque(struct region *region, bool is_file)
{
    binary_release(TAKE(region->binary));
    region->opaque.role = SITE_ORDINARY;
    array_push(region->opaque.places,
               (struct place){.name = is_file ? "[unreadable code]" : "[generated code]",
                              .file = "",
                              .binary = region->path,
                              .build_id = ""});
    place_finish(region->opaque.places);
}

/* The space's own entry leads to the file even when that is deleted. But it may be of an earlier
 * file, whose inode was used again. */
static const struct mapping *best_account(struct code_map *map, const struct mapping *mapping)
{
    if (mapping->inode && !as_listed(map, mapping) && map->space->read_from < map->stack_time)
        refresh(map);
    const struct mapping *listed = as_listed(map, mapping);
    return listed && text_ends_with(listed->path, text_base_name(mapping->path)) ? listed : mapping;
}

static struct region *region_create(struct code_map *map, struct mapping_sighting seen)
{
    /* The path may be the log's or the space's, and both can be updated below. */
    AUTO_FREE char *path = xstrdup(seen.mapping.path);
    seen.mapping.path = path;
    const struct mapping *mapping = best_account(map, &seen.mapping);
    struct region *region = xcalloc(1, sizeof(*region));
    region->path = utf8_clean(mapping->path, strlen(mapping->path));
    region->time = seen.time;
    region->binary = binary_acquire(map->binaries, map->space, mapping);
    region->is_gone = !is_right_binary(map, region->binary, &seen);
    if (region->is_gone || !region->binary || !find_bias(map, region, &seen.mapping))
        make_opaque(region, seen.mapping.inode);
    return region;
}

static void forget_recent(struct code_map *map)
{
    memset(map->recent, 0, sizeof(map->recent));
}

static bool serves(const struct region *region, const struct mapping_sighting *seen)
{
    return region->time == seen->time || !seen->mapping.inode ||
           (region->binary && was_unchanged(region->binary, seen));
}

static struct region *region_of(struct code_map *map, const struct mapping_sighting *seen)
{
    uint64_t key = mapping_hash(&seen->mapping) ^ seen->head;
    struct region *region = map_get_pointer(&map->regions, key);
    if (!region || !serves(region, seen)) {
        if (region) {
            array_push(map->retired, region);
            forget_recent(map);
        }
        region = region_create(map, *seen);
        map_put_pointer(&map->regions, key, region);
    }
    region->is_used = true;
    return region->is_gone ? NULL : region;
}

/* A child's inherited reading is its own only if it was made before the fork. */
static bool is_usable_reading(const struct space *reading, struct load_span span)
{
    return reading->read_from >= span.complete_from &&
           !(reading->is_inherited && reading->read_until > span.born);
}

static bool has_baseline(struct code_map *map, struct load_span span)
{
    if (is_usable_reading(&map->baseline, span))
        return true;
    if (!is_usable_reading(map->space, span) && !refresh(map))
        return false;
    space_copy_code(&map->baseline, map->space);
    return true;
}

static bool find_in_log(struct code_map *map, uint64_t address, struct mapping_sighting *seen)
{
    const struct load_history *history = load_log_history(map->log, map->space->pid);
    struct load_found load;
    if (!load_history_find(history, address, map->stack_time, &load))
        return false;
    if (load.mapping) {
        *seen = (struct mapping_sighting){*load.mapping, 0, load.time, load.replaced != NEVER};
        return true;
    }
    if (!has_baseline(map, load_history_span(history)))
        return false;
    /* A reading that is newer than the stack holds only where nothing was loaded in between. */
    load_log_update(map->log, map->baseline.read_until);
    history = load_log_history(map->log, map->space->pid);
    const struct mapping *mapping = space_mapping_at(&map->baseline, address);
    if (!mapping || !load_history_find(history, address, map->stack_time, &load) ||
        load.replaced <= map->baseline.read_until)
        return false;
    *seen = (struct mapping_sighting){*mapping, 0, map->baseline.read_from, load.replaced != NEVER};
    return true;
}

static bool find_in_space(struct code_map *map, uint64_t address, struct mapping_sighting *seen)
{
    if (!map->space->mappings)
        refresh(map);
    const struct mapping *mapping = space_mapping_at(map->space, address);
    if (mapping)
        seen->mapping = *mapping;
    return mapping && mapping->executable;
}

static struct region *region_at(struct code_map *map, uint64_t address)
{
    struct mapping_sighting seen = {0};
    bool found = map->copied ? copied_mapping_at(map->copied, address, &seen.mapping, &seen.head)
                 : map->log  ? find_in_log(map, address, &seen)
                             : find_in_space(map, address, &seen);
    return found ? region_of(map, &seen) : NULL;
}

struct code_map *code_map_create(struct space *space, struct binary_cache *binaries)
{
    struct code_map *map = xcalloc(1, sizeof(*map));
    map->space = space;
    map->binaries = binaries;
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
    space_deinit(&map->baseline);
    free(map);
}

struct space *code_map_space(struct code_map *map)
{
    return map->space;
}

void code_map_take_baseline(struct code_map *map)
{
    if (map->space->mappings || refresh(map))
        space_copy_code(&map->baseline, map->space);
}

void code_map_go_by(struct code_map *map, const struct copied_range *copied, struct load_log *log)
{
    map->copied = copied;
    map->log = log;
}

static uint64_t version_of_mappings(struct code_map *map)
{
    if (map->copied)
        return hash_bytes(map->copied + 1, map->copied->size);
    if (!map->log)
        return 0;
    load_log_update(map->log, map->stack_time);
    struct load_span span = load_history_span(load_log_history(map->log, map->space->pid));
    return MIN(map->stack_time, MAX(MAX(span.latest, span.born), span.complete_from));
}

/* Nothing tells when a library is closed, so regions go when they have been unused for a while. */
static void sweep(struct code_map *map)
{
    for (size_t i = map_length(&map->regions); i-- > 0;) {
        struct region *region = map_pointer_at(&map->regions, i);
        if (region->is_used && !region->is_gone) {
            region->is_used = false;
        } else {
            map_remove(&map->regions, map->regions.entries[i].key);
            region_destroy(region);
        }
    }
    map->sweep_at = map_length(&map->regions) + REGIONS_BEFORE_SWEEP;
    forget_recent(map);
}

void code_map_prepare(struct code_map *map, uint64_t time)
{
    map->stack_time = time;
    uint64_t era = clock_now() / ERA_LENGTH, version = version_of_mappings(map);
    if (era != map->era || map_length(&map->regions) >= map->sweep_at)
        sweep(map);
    if (version != map->version)
        forget_recent(map);
    map->era = era;
    map->version = version;
    free_retired(map);
}

__attribute__((noinline)) static struct site *find_site(struct code_map *map, uint64_t address)
{
    struct region *region = region_at(map, address);
    if (!region)
        return NULL;
    if (!region->binary)
        return &region->opaque;
    struct module *module = module_of(region->binary, region->path);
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

struct module *code_map_module(struct code_map *map, uint64_t address)
{
    const struct region *region = region_at(map, address);
    return region && region->binary ? module_of(region->binary, region->path) : NULL;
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
