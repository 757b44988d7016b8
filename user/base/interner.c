#include "base/interner.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"

#define BOOKKEEPING_PER_ITEM 64

/* Strings with one hash take consecutive keys. On a miss, `key` is the first free one. */
static const uint64_t *probe(const struct interner *interner, const void *data, size_t size,
                             uint64_t *key)
{
    for (*key = hash_bytes(data, size);; ++*key) {
        const uint64_t *id = map_find(&interner->ids, *key);
        if (!id)
            return NULL;
        struct interned item = interner->items[*id];
        if (item.size == size && (!size || memcmp(item.data, data, size) == 0))
            return id;
    }
}

bool interner_find(const struct interner *interner, const void *data, size_t size, uint32_t *id)
{
    uint64_t key;
    const uint64_t *found = probe(interner, data, size, &key);
    if (found)
        *id = *found;
    return found;
}

uint32_t interner_add(struct interner *interner, const void *data, size_t size)
{
    uint64_t key;
    const uint64_t *found = probe(interner, data, size, &key);
    if (found)
        return *found;

    char *copy = arena_allocate(&interner->arena, size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    uint32_t id = interner_count(interner);
    array_push(interner->items, (struct interned){copy, size});
    map_put(&interner->ids, key, id);
    interner->bytes += size + BOOKKEEPING_PER_ITEM;
    return id;
}

const char *interner_keep_text(struct interner *interner, const char *text, size_t length)
{
    AUTO_FREE char *clean = utf8_clean(text, length);
    return interner_get(interner, interner_add(interner, clean, strlen(clean))).data;
}

uint32_t interner_count(const struct interner *interner)
{
    return array_length(interner->items);
}

void interner_free(struct interner *interner)
{
    arena_free(&interner->arena);
    array_free(interner->items);
    map_free(&interner->ids);
    *interner = (struct interner){0};
}
