/* From an address to the function symbol that covers it, over several symbol tables. */
#pragma once

#include "elf/ranges.h"
#include "elf/symbols.h"

/* A zeroed struct is an empty index. */
struct function_index {
    struct symbol_table *tables; /* array */
    struct range *ranges;        /* the value packs the table's index and the name's offset */
    bool sorted;
};

void function_index_add(struct function_index *index, struct symbol_table table);
/* The name as stored, or NULL. Of aliases it picks the one that a programmer would call. */
const char *function_index_find(struct function_index *index, uint64_t address, uint64_t *start);
bool function_index_has(const struct function_index *index, const char *name);
void function_index_deinit(struct function_index *index);
