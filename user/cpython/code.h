/* What never changes in a code object: names and lines. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

/* Longer names are cut, in characters. A longer line table is left out. */
#define PY_NAME_MAX 4096
#define PY_LINE_TABLE_MAX (8 << 20)

struct py_code {
    char *name;     /* clean UTF-8, as are the next two */
    char *qualname; /* the name again before 3.11 */
    char *filename;
    char *path; /* its bytes in the file system, if `filename` has lost some; else NULL */
    uint32_t first_line;
    uint8_t *line_table; /* NULL when it was unreadable or past the limit */
    size_t line_table_size;
    bool is_generator; /* or a coroutine, or an asynchronous generator */
    /* 3.11 and later, in bytes; 0 before. */
    int32_t bytecode_size;
    int32_t first_traceable; /* a frame that has not come this far is still being set up */
    uint32_t frame_size;     /* what a frame takes on the data stack */
};

/* Reads no more than these, each from its start: the code object's first code_read_size bytes, and
 * the objects of its name, qualname, filename and line table. False when `address` holds no code
 * object or its names are unreadable. */
bool py_code_read(struct py_code *code, const struct py_runtime *runtime, struct memory *memory,
                  uint64_t address);
void py_code_deinit(struct py_code *code);
/* Whether it is that function, in a file whose name ends so. `code` may be NULL. */
bool py_code_is(const struct py_code *code, const char *name, const char *file);
bool py_code_equal(const struct py_code *a, const struct py_code *b);
uint64_t py_code_hash(const struct py_code *code);

/* Neither a generator, whose call only makes one, nor a trampoline, which is never shown. */
static inline bool py_code_runs_when_called(const struct py_code *code)
{
    return !code->is_generator && code->first_traceable < code->bytecode_size;
}

/* The line of the instruction `position` bytes into the bytecode: the first line when that is
 * negative, 0 when it has none or the table is damaged. */
uint32_t py_code_line(const struct py_code *code, const struct py_version *version,
                      int32_t position);
