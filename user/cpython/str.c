/* Strings in each of CPython's representations. */
#include "cpython/str.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/util.h"

/* A length past this belongs to no real object. */
#define PLAUSIBLE_LENGTH_MAX (UINT64_C(1) << 40)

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

static void *copy_characters(const struct py_characters *characters, struct memory *memory,
                             size_t count)
{
    AUTO_FREE void *copy = xcalloc(count + 1, characters->width);
    if (count > 0 && !memory_read(memory, characters->address, copy, count * characters->width))
        return NULL;
    return TAKE(copy);
}

static char *py_characters_read(const struct py_characters *characters, struct memory *memory,
                                size_t limit)
{
    size_t count = MIN(characters->count, limit);
    AUTO_FREE void *copy = copy_characters(characters, memory, count);
    if (!copy)
        return NULL;
    struct cursor cursor = cursor_over(copy, count * characters->width);
    char *text = xcalloc(count * UTF8_MAX + 1, 1);
    size_t size = 0;
    while (cursor_left(&cursor) > 0)
        size += utf8_encode(cursor_uint(&cursor, characters->width), text + size);
    return xrealloc(text, size + 1);
}

static char *read_byte_string(const struct py_characters *characters, struct memory *memory,
                              size_t limit)
{
    size_t size = MIN(characters->count, limit);
    AUTO_FREE char *bytes = copy_characters(characters, memory, size);
    return bytes ? utf8_clean(bytes, size) : NULL;
}

char *py_str_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                  size_t limit)
{
    struct py_characters characters;
    bool is_unicode = runtime->version.major > 2;
    if (!(is_unicode ? py_unicode_locate : py_bytes_locate)(runtime, memory, object, &characters))
        return NULL;
    AUTO_FREE char *text =
        (is_unicode ? py_characters_read : read_byte_string)(&characters, memory, limit);
    return text && characters.count > limit ? xasprintf("%s" CUT_MARK, text) : TAKE(text);
}
