/* A map behind a table of its recent answers, for lookups that are made once an object. Neither
 * keys nor values may be 0. A zeroed struct is empty. */
#pragma once

#include "base/hash.h"
#include "base/map.h"

#define QUICK_MAP_BITS 15

struct quick_map {
    struct map map;
    struct map_entry recent[1 << QUICK_MAP_BITS];
};

static inline struct map_entry *quick_map_slot(struct quick_map *map, uint64_t key)
{
    return &map->recent[key * GOLDEN_RATIO >> (64 - QUICK_MAP_BITS)];
}

/* 0 when the key is absent. */
static inline uint64_t quick_map_get(struct quick_map *map, uint64_t key)
{
    struct map_entry *slot = quick_map_slot(map, key);
    if (slot->key == key)
        return slot->value;
    const uint64_t *value = map_find(&map->map, key);
    if (!value)
        return 0;
    *slot = (struct map_entry){key, *value};
    return *value;
}

static inline void quick_map_put(struct quick_map *map, uint64_t key, uint64_t value)
{
    map_put(&map->map, key, value);
    *quick_map_slot(map, key) = (struct map_entry){key, value};
}
