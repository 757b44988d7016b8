/* Reads a code object, and the three encodings in which CPython has mapped instructions to lines.
 */
#include "cpython/code.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/path.h"

#define CODE_UNIT 2
#define CODE_UNITS_MAX (1 << 28)

#define NO_LINE 0

enum code_flag {
    CO_GENERATOR = 0x20,
    CO_COROUTINE = 0x80,
    CO_ASYNC_GENERATOR = 0x200,
};

static void read_line_table(struct py_code *code, const struct py_runtime *runtime,
                            struct memory *memory, uint64_t object)
{
    struct py_characters bytes;
    if (!py_bytes_locate(runtime, memory, object, &bytes) || bytes.count > PY_LINE_TABLE_MAX)
        return;
    AUTO_FREE uint8_t *table = xcalloc(bytes.count + 1, 1);
    if (bytes.count > 0 && !memory_read(memory, bytes.address, table, bytes.count))
        return;
    code->line_table = TAKE(table);
    code->line_table_size = bytes.count;
}

static bool read_sizes(struct py_code *code, const struct py_layout *layout, const uint8_t *object)
{
    uint64_t units = field_word(object, layout->walk.object_size);
    uint64_t first_traceable = field_u32(object, layout->code.first_traceable);
    uint64_t frame_words = py_code_frame_words(layout, object);
    if (units > CODE_UNITS_MAX || first_traceable > CODE_UNITS_MAX || frame_words > CODE_UNITS_MAX)
        return false;
    code->bytecode_size = units * CODE_UNIT;
    code->first_traceable = first_traceable * CODE_UNIT;
    code->frame_size = frame_words * sizeof(uint64_t);
    return true;
}

static bool read_names(struct py_code *code, const struct py_runtime *runtime,
                       struct memory *memory, const uint8_t *object)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    uint64_t name = field_word(object, walk->code_name);
    uint64_t qualname = field_word(object, walk->code_qualname);
    code->name = py_str_read(runtime, memory, name, PY_NAME_MAX);
    if (!code->name)
        return false;
    code->qualname = walk->code_qualname == FIELD_ABSENT || qualname == name
                         ? xstrdup(code->name)
                         : py_str_read(runtime, memory, qualname, PY_NAME_MAX);
    code->filename =
        py_str_read(runtime, memory, field_word(object, walk->code_filename), PY_NAME_MAX);
    if (code->filename && strstr(code->filename, "\ufffd"))
        code->path = py_path_read(runtime, memory, field_word(object, walk->code_filename));
    return code->qualname && code->filename;
}

bool py_code_read(struct py_code *code, const struct py_runtime *runtime, struct memory *memory,
                  uint64_t address)
{
    const struct py_layout *layout = &runtime->layout;
    uint8_t object[CODE_READ_MAX];
    *code = (struct py_code){0};
    if (!memory_read(memory, address, object, layout->walk.code_read_size))
        return false;
    uint64_t type = field_word(object, layout->walk.object_type);
    if (runtime->roots.code_type && type != runtime->roots.code_type)
        return false;
    if ((py_since(&runtime->version, 11) && !read_sizes(code, layout, object)) ||
        !read_names(code, runtime, memory, object)) {
        py_code_deinit(code);
        return false;
    }
    code->first_line = MAX((int32_t)field_u32(object, layout->walk.code_first_line), 0);
    code->is_generator =
        field_u32(object, layout->code.flags) & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR);
    read_line_table(code, runtime, memory, field_word(object, layout->walk.code_lines));
    return true;
}

void py_code_deinit(struct py_code *code)
{
    free(code->name);
    free(code->qualname);
    free(code->filename);
    free(code->path);
    free(code->line_table);
    *code = (struct py_code){0};
}

bool py_code_is(const struct py_code *code, const char *name, const char *file)
{
    return code && text_equal(code->name, name) && text_ends_with(code->filename, file);
}

bool py_code_equal(const struct py_code *a, const struct py_code *b)
{
    return text_equal(a->name, b->name) && text_equal(a->qualname, b->qualname) &&
           text_equal(a->filename, b->filename) && text_equal(a->path ?: "", b->path ?: "") &&
           a->first_line == b->first_line && a->is_generator == b->is_generator &&
           a->bytecode_size == b->bytecode_size && a->first_traceable == b->first_traceable &&
           a->frame_size == b->frame_size && !a->line_table == !b->line_table &&
           a->line_table_size == b->line_table_size &&
           (!a->line_table || memcmp(a->line_table, b->line_table, a->line_table_size) == 0);
}

uint64_t py_code_hash(const struct py_code *code)
{
    uint64_t parts[] = {hash_bytes(code->qualname, strlen(code->qualname)),
                        hash_bytes(code->filename, strlen(code->filename)),
                        hash_bytes(code->line_table, code->line_table_size),
                        code->first_line,
                        code->bytecode_size,
                        code->frame_size};
    return hash_bytes(parts, sizeof(parts));
}

enum location_kind {
    LOCATION_ONE_LINE_FIRST = 10, /* the kinds before it stay on the same line */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

/* Up to 3.9: pairs that say how far the next line starts, and how many lines on it is. */
static int64_t search_lnotab(struct cursor table, int64_t line, int64_t position, bool is_signed)
{
    while (cursor_left(&table) > 0) {
        position -= cursor_u8(&table);
        if (position < 0)
            break;
        uint8_t step = cursor_u8(&table);
        line += is_signed ? (int8_t)step : step;
    }
    return table.failed ? NO_LINE : line;
}

/* 3.10: pairs that say how long a range is, and how many lines on from the last. */
static int64_t search_ranges(struct cursor table, int64_t line, int64_t position)
{
    while (cursor_left(&table) >= 2) {
        position -= cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        if (step != INT8_MIN)
            line += step;
        if (position < 0)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static int64_t read_signed_varint(struct cursor *table)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift <= 30; shift += 6) {
        uint8_t byte = cursor_u8(table);
        value |= (int64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            return value & 1 ? -(value >> 1) : value >> 1;
    }
    table->failed = true;
    return 0;
}

/* From 3.11: entries of several kinds. Only the first byte of each has its top bit set. */
static int64_t search_locations(struct cursor table, int64_t line, int64_t position)
{
    while (cursor_left(&table) > 0 && !table.failed) {
        uint8_t first = cursor_u8(&table);
        if (!(first & 0x80))
            continue; /* columns */
        enum location_kind kind = first >> 3 & 0xf;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_signed_varint(&table);
        else if (kind >= LOCATION_ONE_LINE_FIRST && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE_FIRST;
        position -= ((first & 7) + 1) * 2;
        if (position < 0)
            return kind == LOCATION_NONE || table.failed ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t py_code_line(const struct py_code *code, const struct py_version *version,
                      int32_t position)
{
    if (position < 0)
        return code->first_line;
    if (!code->line_table)
        return NO_LINE;
    struct cursor table = cursor_over(code->line_table, code->line_table_size);
    int64_t line;
    if (py_since(version, 11))
        line = search_locations(table, code->first_line, position);
    else if (py_since(version, 10))
        line = search_ranges(table, code->first_line, position);
    else
        line = search_lnotab(table, code->first_line, position, py_since(version, 6));
    return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
