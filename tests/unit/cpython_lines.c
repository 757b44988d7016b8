/* Code objects and their line tables. */
#include "cpython/code.h"
#include "support/attached.h"

/* Gives how many instructions the row has. */
static size_t check_row(const struct py_runtime *runtime, struct memory *memory, char *row)
{
    uint64_t address = strtoull(strsep(&row, " "), NULL, 10);
    const char *name = strsep(&row, " ");
    long step = strtol(strsep(&row, " "), NULL, 10);
    AUTO(py_code_deinit) struct py_code code = {0};
    if (!py_code_read(&code, runtime, memory, address))
        cr_assert_fail("cannot read %s", name);
    if (!strchr(code.name, ' ') && !text_equal(code.name, name))
        cr_assert_fail("%s was read as %s", name, code.name);
    int32_t position = 0;
    for (; row; position += step) {
        long expected = strtol(strsep(&row, " "), NULL, 10);
        uint32_t line = py_code_line(&code, &runtime->version, position);
        if (line != MAX(expected, 0))
            cr_assert_fail("%s in %s at %d: line %u, not %ld", name, code.filename, position, line,
                           expected);
    }
    if (py_since(&runtime->version, 11) && code.bytecode_size != position)
        cr_assert_fail("%s has %d bytes, not %d", name, position, code.bytecode_size);
    return position / step;
}

TestEachPython(lines, agree_with_the_interpreter)
{
    struct attached *target =
        attach(START_TARGET(python, "line_answers.py", scratch_path("answers")));
    char *rows = file_read(scratch_path("answers"), NULL);
    size_t instructions = 0;
    while (*rows)
        instructions += check_row(&target->runtime, target->memory, strsep(&rows, "\n"));
    cr_assert_gt(instructions, 20000);
}

static uint32_t line_in(const char *version_text, const void *table, size_t size, int32_t position)
{
    struct py_version version;
    py_version_scan(&version, version_text);
    AUTO_FREE uint8_t *exact = xmemdup(table, size);
    struct py_code code = {.first_line = 10, .line_table = exact, .line_table_size = size};
    return py_code_line(&code, &version, position);
}

Test(lines, a_damaged_table_gives_no_line)
{
    cr_assert_eq(line_in("3.9", "\x02\x01\x02", 3, 2), 11);
    cr_assert_eq(line_in("3.9", "\x02\x01\x02", 3, 4), 0, "half a pair");
    cr_assert_eq(line_in("3.9", "\x00\x80", 2, 0), 0, "a line before the first");
    cr_assert_eq(line_in("2.7", "\x00\x80", 2, 0), 138, "2.7's steps have no sign");
    cr_assert_eq(line_in("3.10", "\x02\x01", 2, 2), 0, "past the end");
    cr_assert_eq(line_in("3.12", "\xe8\x04", 2, 0), 12);
    cr_assert_eq(line_in("3.12", "\xe8\x44", 2, 0), 0, "a number that is cut off");
    cr_assert_eq(line_in("3.12", "\xe8\x7e\x7f\x7f\x7f\x7f\x7f\x7f\x01", 9, 0), 0,
                 "too long a one");
    cr_assert_eq(line_in("3.12", "\xe8\x44", 2, -2), 10, "a frame that has not started");
}

/* A code object, a name and a line table, at addresses that are their offsets. */
struct forged {
    struct memory memory;
    struct py_runtime runtime;
    uint8_t bytes[3 * PY_NAME_MAX];
};

enum {
    CODE = 8,
    TABLE = 512,
    NAME = 1024,
    CODE_TYPE = 0x1234
};

static bool forged_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct forged *forged = CONTAINER_OF(memory, struct forged, memory);
    if (address > sizeof(forged->bytes) || size > sizeof(forged->bytes) - address)
        return false;
    memcpy(buffer, forged->bytes + address, size);
    return true;
}

static void poke(struct forged *forged, size_t address, uint64_t word)
{
    memcpy(forged->bytes + address, &word, sizeof(word));
}

static struct forged *forge(void)
{
    struct forged *forged = keep(xcalloc(1, sizeof(*forged)));
    struct py_layout *layout = &forged->runtime.layout;
    struct error err;
    cr_assert(py_version_parse(&forged->runtime.version, "3.12", &err));
    cr_assert(py_layout_load(layout, &forged->runtime.version, &err));
    forged->memory.read = forged_read;
    forged->runtime.roots.code_type = CODE_TYPE;
    poke(forged, CODE + layout->walk.object_type, CODE_TYPE);
    poke(forged, CODE + layout->walk.code_name, NAME);
    poke(forged, CODE + layout->walk.code_qualname, NAME);
    poke(forged, CODE + layout->walk.code_filename, NAME);
    poke(forged, CODE + layout->walk.code_lines, TABLE);
    memset(forged->bytes + NAME, 'n', sizeof(forged->bytes) - NAME);
    poke(forged, NAME + layout->walk.text_length, 3);
    poke(forged, NAME + layout->text.state,
         layout->text.kind_unit | layout->text.compact_mask | layout->text.ascii_mask);
    return forged;
}

/* Gives the length of the name after one word was changed, or -1 when the object is refused. */
static long name_length_with(size_t address, uint64_t word, bool has_table)
{
    struct forged *forged = forge();
    poke(forged, address, word);
    AUTO(py_code_deinit) struct py_code code = {0};
    if (!py_code_read(&code, &forged->runtime, &forged->memory, CODE))
        return -1;
    cr_assert_eq(code.line_table != NULL, has_table);
    return strlen(code.name);
}

Test(lines, absurd_objects_are_cut_or_refused)
{
    const struct py_layout *layout = &forge()->runtime.layout;
    const struct walk_layout *walk = &layout->walk;
    cr_assert_eq(name_length_with(0, 0, true), 3);
    cr_assert_eq(name_length_with(NAME + walk->text_length, 1 << 30, true),
                 PY_NAME_MAX + strlen(CUT_MARK));
    cr_assert_eq(name_length_with(NAME + walk->text_length, -1, true), -1);
    cr_assert_eq(name_length_with(NAME + layout->text.state, 7 * layout->text.kind_unit, true), -1);
    cr_assert_eq(name_length_with(CODE + walk->code_filename, -8, true), -1);
    cr_assert_eq(name_length_with(CODE + walk->object_type, 0, true), -1);
    cr_assert_eq(name_length_with(CODE + walk->object_size, -1, true), -1);
    cr_assert_eq(name_length_with(TABLE + walk->object_size, UINT64_C(1) << 36, false), 3);
    cr_assert_eq(name_length_with(TABLE + walk->object_size, 1 << 20, false), 3);
}
