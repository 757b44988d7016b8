/* A record is written whole before a slot points at it. */
#include "base/shared_table.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/util.h"

/* Each record takes at least twice this, so half of the slots stay free. */
#define BYTES_PER_SLOT 128
#define LEAST_WORDS ((size_t)2 * BYTES_PER_SLOT / sizeof(uint64_t))

struct shared_table {
    size_t size, slot_count;
    _Atomic size_t used; /* in words, from the table's start; may pass its end */
    /* Open addressing. Each is 0, or the word at which a key is followed by its bytes. */
    _Atomic uint32_t slots[];
};

static size_t words_for(size_t bytes)
{
    return howmany(bytes, sizeof(uint64_t));
}

struct shared_table *shared_table_create(size_t size)
{
    struct shared_table *table =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return NULL;
    table->size = size;
    table->slot_count = size / BYTES_PER_SLOT;
    table->used = words_for(sizeof(*table) + table->slot_count * sizeof(*table->slots));
    return table;
}

void shared_table_destroy(struct shared_table *table)
{
    if (table)
        munmap(table, table->size);
}

bool shared_table_is_full(const struct shared_table *table)
{
    return !table || table->used > table->size / sizeof(uint64_t);
}

static size_t first_slot(const struct shared_table *table, uint64_t key)
{
    return (key * GOLDEN_RATIO >> 32) % table->slot_count;
}

bool shared_table_put(struct shared_table *table, uint64_t key, const void *data, size_t size)
{
    if (!table)
        return false;
    uint64_t *words = (uint64_t *)table;
    size_t length = MAX(1 + words_for(size), LEAST_WORDS);
    size_t place = atomic_fetch_add(&table->used, length);
    if (place + length > table->size / sizeof(*words))
        return false;
    words[place] = key;
    memcpy(&words[place + 1], data, size);
    for (size_t slot = first_slot(table, key);; slot = (slot + 1) % table->slot_count) {
        uint32_t held = 0;
        if (atomic_compare_exchange_strong(&table->slots[slot], &held, place))
            return true;
        if (words[held] == key) {
            table->slots[slot] = place;
            return true;
        }
    }
}

const void *shared_table_get(const struct shared_table *table, uint64_t key)
{
    if (!table)
        return NULL;
    const uint64_t *words = (const uint64_t *)table;
    for (size_t slot = first_slot(table, key);; slot = (slot + 1) % table->slot_count) {
        uint32_t held = table->slots[slot];
        if (!held || words[held] == key)
            return held ? &words[held + 1] : NULL;
    }
}
