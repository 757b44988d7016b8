/* Integers and strings in each of CPython's representations; dicts, combined and split, and the
 * values that instances keep without a dict. */
#include "cpython/object.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"

#define TYPE_NAME_MAX 200
#define DIGITS_MAX 5 /* enough for 64 bits, even with 15 in each */

/* A length past this belongs to no real object. */
#define PLAUSIBLE_LENGTH_MAX (UINT64_C(1) << 40)

#define WORD sizeof(uint64_t)

/* What is left in place of the count is zero, or the allocator's pointer. */
bool py_object_is_alive(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    /* The count is the word before the type. From 3.14 its top two bytes are flags. */
    uint64_t count = memory_word(memory, object + runtime->layout.walk.object_type - WORD);
    if (runtime->version.free_threaded)
        return count >> 2 || memory_word(memory, object + WORD) >> 32;
    return (uint32_t)count && !(uint16_t)(count >> 32);
}

uint64_t py_type_of(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    return memory_word(memory, object + runtime->layout.walk.object_type);
}

uint64_t py_type_flags(const struct py_runtime *runtime, struct memory *memory, uint64_t type)
{
    return memory_word(memory, type + runtime->layout.type.flags);
}

char *py_c_name_read(struct memory *memory, uint64_t address)
{
    char name[TYPE_NAME_MAX];
    size_t size = 0;
    while (size < sizeof(name) && memory_read(memory, address + size, &name[size], 1) && name[size])
        size++;
    return size > 0 ? utf8_clean(name, size) : NULL;
}

char *py_type_name(const struct py_runtime *runtime, struct memory *memory, uint64_t type)
{
    return py_c_name_read(memory, memory_word(memory, type + runtime->layout.type.name));
}

static void set_signed(struct py_integer *integer, int64_t value)
{
    integer->negative = value < 0;
    integer->magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* Gives the number of digits, and sets the sign. From 3.12 the two share a tagged word. */
static uint64_t read_digit_count(const struct py_runtime *runtime, struct memory *memory,
                                 uint64_t object, struct py_integer *integer)
{
    uint64_t word = memory_word(memory, object + runtime->layout.walk.object_size);
    if (py_since(&runtime->version, 12)) {
        integer->negative = (word & 3) == 2;
        return word >> 3;
    }
    set_signed(integer, (int64_t)word);
    return integer->magnitude;
}

bool py_integer_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_integer *integer)
{
    return py_integer_view(runtime, &(struct py_view){memory, memory, NULL}, object, integer);
}

bool py_integer_view(const struct py_runtime *runtime, struct py_view *view, uint64_t object,
                     struct py_integer *integer)
{
    const struct py_layout *layout = &runtime->layout;
    struct memory *memory = view->objects;
    uint64_t type = py_type_of(runtime, memory, object);
    uint64_t flags = py_type_flags(runtime, view->fixed, type);
    *integer = (struct py_integer){0};
    if (runtime->version.major == 2 && (flags & PY_TYPE_SMALL_INT)) {
        set_signed(integer, (int64_t)memory_word(memory, object + layout->object.payload));
        return true;
    }
    size_t digit_size = memory_word(view->fixed, type + layout->type.item_size);
    if (!(flags & PY_TYPE_LONG) || (digit_size != 2 && digit_size != 4))
        return false;
    uint64_t count = read_digit_count(runtime, memory, object, integer);
    unsigned digit_bits = 15 * digit_size / 2;
    integer->magnitude = 0;
    integer->too_large = count > DIGITS_MAX;
    while (!integer->too_large && count-- > 0) {
        uint32_t digit = 0;
        if (!memory_read(memory, object + layout->object.long_digits + count * digit_size, &digit,
                         digit_size))
            return false;
        integer->too_large = integer->magnitude >> (64 - digit_bits) != 0;
        integer->magnitude = integer->magnitude << digit_bits | digit;
    }
    return true;
}

static bool read_length(struct memory *memory, uint64_t address, uint64_t *length)
{
    return memory_read(memory, address, length, sizeof(*length)) && *length <= PLAUSIBLE_LENGTH_MAX;
}

bool py_unicode_locate(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                       struct py_characters *characters)
{
    const struct py_layout *layout = &runtime->layout;
    uint32_t state = 0;
    if (!read_length(memory, object + layout->walk.text_length, &characters->count))
        return false;
    if (layout->text.state == FIELD_ABSENT)
        characters->width = runtime->unicode_width;
    else if (memory_read(memory, object + layout->text.state, &state, sizeof(state)))
        characters->width = state / layout->text.kind_unit % 8;
    else
        return false;

    if (!(state & layout->text.compact_mask))
        characters->address = memory_word(memory, object + layout->text.data_pointer);
    else if (state & layout->text.ascii_mask)
        characters->address = object + layout->walk.text_ascii_data;
    else
        characters->address = object + layout->text.compact_data;
    return characters->width == 1 || characters->width == 2 || characters->width == 4;
}

bool py_bytes_locate(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_characters *characters)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    characters->address = object + walk->bytes_data;
    characters->width = 1;
    return read_length(memory, object + walk->object_size, &characters->count);
}

char *py_characters_decode(const void *bytes, size_t byte_count, uint8_t width)
{
    struct cursor characters = cursor_over(bytes, byte_count - byte_count % width);
    char *text = xcalloc(cursor_left(&characters) / width * UTF8_MAX + 1, 1);
    size_t size = 0;
    while (cursor_left(&characters) > 0)
        size += utf8_encode(cursor_uint(&characters, width), text + size);
    return xrealloc(text, size + 1);
}

static bool is_plain_ascii(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((signed char)bytes[i] <= 0)
            return false;
    return true;
}

char *py_str_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                  size_t limit)
{
    struct py_characters characters;
    bool is_unicode = runtime->version.major > 2;
    if (!(is_unicode ? py_unicode_locate : py_bytes_locate)(runtime, memory, object, &characters))
        return NULL;
    size_t size = MIN(characters.count, limit) * characters.width;
    AUTO_FREE char *copy = xrealloc(NULL, size + 1);
    if (size > 0 && !memory_read(memory, characters.address, copy, size))
        return NULL;
    copy[size] = '\0';
    if (characters.width == 1 && characters.count <= limit && is_plain_ascii(copy, size))
        return TAKE(copy);
    AUTO_FREE char *text =
        is_unicode ? py_characters_decode(copy, size, characters.width) : utf8_clean(copy, size);
    return characters.count > limit ? xasprintf("%s" CUT_MARK, text) : TAKE(text);
}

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
static struct dict_table table_of_managed(const struct py_runtime *runtime, struct py_view *view,
                                          uint64_t object, uint64_t type, uint64_t flags)
{
    const struct py_layout *layout = &runtime->layout;
    struct memory *memory = view->objects;
    uint64_t slot = object - layout->object.dict_before;
    uint64_t dict = memory_word(memory, slot);
    uint64_t values = 0;
    if (py_since(&runtime->version, 13)) {
        if (!dict && (flags & PY_TYPE_INLINE_VALUES))
            values = object + memory_word(view->fixed, type + layout->type.basic_size);
    } else if (py_since(&runtime->version, 12)) {
        values = dict & 1 ? dict + 1 : 0;
    } else {
        values = memory_word(memory, slot - WORD);
    }
    if (!values)
        return table_of_dict(layout, memory, dict);
    uint64_t keys = memory_word(view->fixed, type + layout->type.shared_keys);
    return table_of_keys(layout, memory, keys, values);
}

static struct dict_table table_of_instance(const struct py_runtime *runtime, struct py_view *view,
                                           uint64_t object)
{
    const struct py_layout *layout = &runtime->layout;
    struct memory *memory = view->objects;
    uint64_t type = py_type_of(runtime, memory, object);
    uint64_t flags = py_type_flags(runtime, view->fixed, type);
    if (layout->object.dict_before != FIELD_ABSENT && (flags & PY_TYPE_MANAGED_DICT))
        return table_of_managed(runtime, view, object, type, flags);
    int64_t offset = memory_word(view->fixed, type + layout->type.dict_offset);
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

static uint64_t table_get(const struct py_runtime *runtime, struct py_view *view,
                          struct dict_table table, const char *key)
{
    size_t length = strlen(key);
    struct py_item item;
    for (size_t index = 0; table_next(&table, view->objects, &index, &item);) {
        if (memory_word(view->fixed, item.key + runtime->layout.walk.text_length) != length)
            continue;
        AUTO_FREE char *text = py_str_read(runtime, view->fixed, item.key, length);
        if (text && text_equal(text, key))
            return item.value;
    }
    return 0;
}

static struct py_item *table_items(struct dict_table table, struct memory *memory, size_t limit)
{
    struct py_item *items = NULL;
    struct py_item item;
    size_t index = 0;
    while (array_length(items) < limit && table_next(&table, memory, &index, &item))
        array_push(items, item);
    return items;
}

struct py_item *py_dict_items(const struct py_runtime *runtime, struct memory *memory,
                              uint64_t dict, size_t limit)
{
    return table_items(table_of_dict(&runtime->layout, memory, dict), memory, limit);
}

struct py_item *py_instance_items(const struct py_runtime *runtime, struct py_view *view,
                                  uint64_t object, size_t limit)
{
    return table_items(table_of_instance(runtime, view, object), view->objects, limit);
}

uint64_t py_dict_get(const struct py_runtime *runtime, struct memory *memory, uint64_t dict,
                     const char *key)
{
    struct py_view view = {memory, memory, NULL};
    return table_get(runtime, &view, table_of_dict(&runtime->layout, memory, dict), key);
}

uint64_t py_attribute_get(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                          const char *name)
{
    return py_attribute_view(runtime, &(struct py_view){memory, memory, NULL}, object, name);
}

uint64_t py_attribute_view(const struct py_runtime *runtime, struct py_view *view, uint64_t object,
                           const char *name)
{
    return object ? table_get(runtime, view, table_of_instance(runtime, view, object), name) : 0;
}
