/* Reads a code object. */
#include "cpython/code.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/util.h"
#include "cpython/fields.h"
#include "cpython/str.h"

#define CODE_UNIT 2
#define CODE_UNITS_MAX (1 << 28)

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
    uint64_t frame_words = field_u32(object, layout->code.frame_words);
    if (layout->code.frame_words == FIELD_ABSENT) {
        frame_words = layout->walk.frame_locals / sizeof(uint64_t) +
                      field_u32(object, layout->code.local_count) +
                      field_u32(object, layout->code.stack_size);
    }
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
    free(code->line_table);
    *code = (struct py_code){0};
}
