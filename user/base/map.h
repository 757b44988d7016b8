/* A hash map from one 64-bit word to another, on stb_ds. A zeroed struct is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value;
};

struct map {
    /* The first map_length() are valid. A removal moves the last entry into the gap. */
    struct map_entry *entries;
};

/* The pointer lasts until the map next changes. NULL when the key is absent. */
uint64_t *map_find(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, uint64_t value);
/* Adds to the key's value, which starts at 0. */
void map_add(struct map *map, uint64_t key, uint64_t amount);
void map_remove(struct map *map, uint64_t key);
size_t map_length(const struct map *map);
/* Leaves an empty map. */
void map_free(struct map *map);
/* The same, after calling `destroy` on each value, as a pointer. */
#define map_free_with(map, destroy)                                                                \
    do {                                                                                           \
        for (size_t entry = 0; entry < map_length(map); entry++)                                   \
            destroy(map_pointer_at(map, entry));                                                   \
        map_free(map);                                                                             \
    } while (0)

static inline void *map_get_pointer(const struct map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? (void *)(uintptr_t)*value : NULL;
}

static inline void map_put_pointer(struct map *map, uint64_t key, const void *pointer)
{
    map_put(map, key, (uintptr_t)pointer);
}

static inline void *map_pointer_at(const struct map *map, size_t index)
{
    return (void *)(uintptr_t)map->entries[index].value;
}
