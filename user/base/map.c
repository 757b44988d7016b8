#include "base/map.h"

#include "base/array.h"
#include "base/hash.h"

size_t stbds_hash_bytes(void *p, size_t len, size_t seed)
{
    return XXH3_64bits_withSeed(p, len, seed);
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    struct map_entry *entries = map->entries;
    if (!entries)
        return NULL;
    ptrdiff_t index;
    stbds_hmget_key_ts(entries, sizeof(*entries), &key, sizeof(key), &index, STBDS_HM_BINARY);
    return index < 0 ? NULL : &entries[index].value;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    stbds_hmput(map->entries, key, value);
}

void map_add(struct map *map, uint64_t key, uint64_t amount)
{
    uint64_t *value = map_find(map, key);
    if (value)
        *value += amount;
    else
        map_put(map, key, amount);
}

void map_remove(struct map *map, uint64_t key)
{
    (void)stbds_hmdel(map->entries, key);
}

size_t map_length(const struct map *map)
{
    return stbds_hmlenu(map->entries);
}

void map_free(struct map *map)
{
    stbds_hmfree(map->entries);
}
