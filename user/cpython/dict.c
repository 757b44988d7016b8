/* Dicts, combined and split, and the values that instances keep without a dict. */
#include "cpython/dict.h"

#include "base/array.h"
#include "base/text.h"
#include "cpython/str.h"

#define WORD sizeof(uint64_t)

#define TYPE_INLINE_VALUES (1 << 2) /* from 3.13 */
#define TYPE_MANAGED_DICT (1 << 4)  /* from 3.11 */
#define KEYS_GENERAL 0              /* the one kind whose entries start with a hash, from 3.11 */

/* Each entry ends with a key and a value. */
struct dict_table {
    uint64_t entries;
    uint64_t count;
    size_t entry_size;
    uint64_t values; /* an array that replaces the entries' own values, or 0 */
};

static uint8_t read_byte(struct memory *memory, uint64_t address)
{
    uint8_t byte;
    return memory_read(memory, address, &byte, 1) ? byte : 0;
}

static uint64_t size_of_indices(uint64_t slots)
{
    if (slots <= UINT8_MAX)
        return slots;
    return slots * (slots <= UINT16_MAX ? 2 : slots <= UINT32_MAX ? 4 : 8);
}

static struct dict_table table_of_keys(const struct py_layout *layout, struct memory *memory,
                                       uint64_t keys, uint64_t values)
{
    struct dict_table table = {
        .entries = keys + layout->keys.indices,
        .count = memory_word(memory, keys + layout->keys.count),
        .entry_size = 3 * WORD,
        .values = values,
    };
    if (layout->keys.kind == FIELD_ABSENT) {
        table.entries += size_of_indices(memory_word(memory, keys + layout->keys.size));
        return table;
    }
    table.entries += UINT64_C(1) << read_byte(memory, keys + layout->keys.log2_index_bytes) % 64;
    if (read_byte(memory, keys + layout->keys.kind) != KEYS_GENERAL)
        table.entry_size = 2 * WORD;
    if (values)
        table.values += layout->dict.first_value;
    return table;
}

static struct dict_table table_of_dict(const struct py_layout *layout, struct memory *memory,
                                       uint64_t dict)
{
    uint64_t keys = dict ? memory_word(memory, dict + layout->dict.keys) : 0;
    if (!keys)
        return (struct dict_table){0};
    if (layout->dict.mask != FIELD_ABSENT)
        return (struct dict_table){keys, memory_word(memory, dict + layout->dict.mask) + 1,
                                   3 * WORD, 0};
    return table_of_keys(layout, memory, keys, memory_word(memory, dict + layout->dict.values));
}

/* 3.11 and 3.12 point at the values from before the object; later they follow it. */
static struct dict_table table_of_managed(const struct py_runtime *runtime, struct memory *memory,
                                          uint64_t object, uint64_t type, uint64_t flags)
{
    const struct py_layout *layout = &runtime->layout;
    uint64_t slot = object - layout->object.dict_before;
    uint64_t dict = memory_word(memory, slot);
    uint64_t values = 0;
    if (py_since(&runtime->version, 13)) {
        if (!dict && (flags & TYPE_INLINE_VALUES))
            values = object + memory_word(memory, type + layout->type.basic_size);
    } else if (py_since(&runtime->version, 12)) {
        values = dict & 1 ? dict + 1 : 0;
    } else {
        values = memory_word(memory, slot - WORD);
    }
    if (!values)
        return table_of_dict(layout, memory, dict);
    return table_of_keys(layout, memory, memory_word(memory, type + layout->type.shared_keys),
                         values);
}

static struct dict_table table_of_instance(const struct py_runtime *runtime, struct memory *memory,
                                           uint64_t object)
{
    const struct py_layout *layout = &runtime->layout;
    uint64_t type = memory_word(memory, object + layout->walk.object_type);
    uint64_t flags = memory_word(memory, type + layout->type.flags);
    if (layout->object.dict_before != FIELD_ABSENT && (flags & TYPE_MANAGED_DICT))
        return table_of_managed(runtime, memory, object, type, flags);
    int64_t offset = memory_word(memory, type + layout->type.dict_offset);
    return table_of_dict(layout, memory, offset > 0 ? memory_word(memory, object + offset) : 0);
}

/* Gives the next item in use from `*index` on. */
static bool table_next(const struct dict_table *table, struct memory *memory, size_t *index,
                       struct py_item *item)
{
    while (*index < table->count) {
        size_t at = (*index)++;
        uint64_t entry_end = table->entries + *index * table->entry_size;
        if (!memory_read(memory, entry_end - sizeof(*item), item, sizeof(*item)))
            return false;
        if (table->values)
            item->value = memory_word(memory, table->values + at * WORD);
        if (item->key && item->value)
            return true;
    }
    return false;
}

static uint64_t table_get(const struct py_runtime *runtime, struct memory *memory,
                          struct dict_table table, const char *key)
{
    size_t length = strlen(key);
    struct py_item item;
    for (size_t index = 0; table_next(&table, memory, &index, &item);) {
        if (memory_word(memory, item.key + runtime->layout.walk.text_length) != length)
            continue;
        AUTO_FREE char *text = py_str_read(runtime, memory, item.key, length);
        if (text && text_equal(text, key))
            return item.value;
    }
    return 0;
}

struct py_item *py_dict_items(const struct py_runtime *runtime, struct memory *memory,
                              uint64_t dict, size_t limit)
{
    struct dict_table table = table_of_dict(&runtime->layout, memory, dict);
    struct py_item *items = NULL;
    struct py_item item;
    size_t index = 0;
    while (array_length(items) < limit && table_next(&table, memory, &index, &item))
        array_push(items, item);
    return items;
}

uint64_t py_dict_get(const struct py_runtime *runtime, struct memory *memory, uint64_t dict,
                     const char *key)
{
    return table_get(runtime, memory, table_of_dict(&runtime->layout, memory, dict), key);
}

uint64_t py_attribute_get(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                          const char *name)
{
    return object ? table_get(runtime, memory, table_of_instance(runtime, memory, object), name)
                  : 0;
}
