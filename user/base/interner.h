/* Stores each distinct byte string once and numbers them 0, 1, 2... A zeroed struct is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/map.h"

struct interned {
    const void *data; /* 8-byte aligned, followed by a NUL; stays put until interner_free */
    size_t size;
};

struct interner {
    struct interned *items; /* array, by id */
    struct map ids;         /* by hash */
    struct arena arena;
    size_t bytes; /* about how much memory all this takes */
};

uint32_t interner_add(struct interner *interner, const void *data, size_t size);
/* Adds `text` as clean UTF-8, and gives the stored string. */
const char *interner_keep_text(struct interner *interner, const char *text, size_t length);
bool interner_find(const struct interner *interner, const void *data, size_t size, uint32_t *id);
uint32_t interner_count(const struct interner *interner);
/* Leaves an empty interner. */
void interner_free(struct interner *interner);

static inline struct interned interner_get(const struct interner *interner, uint32_t id)
{
    return interner->items[id];
}
