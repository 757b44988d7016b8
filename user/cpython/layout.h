/* Where one build of CPython keeps what pybpf reads. scripts/layouts/probe.c measures each member.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "cpython/version.h"
#include "walk_layout.h"

/* Byte offsets, unless named otherwise. FIELD_ABSENT where the build lacks the field. */
struct py_layout {
    struct walk_layout walk;
    uint16_t major, minor, free_threaded, debug; /* the build that was measured */

    struct { /* _PyRuntimeState */
        uint16_t interpreters, gil_holder, gil, gc_collecting;
        uint16_t initialized, finalizing; /* how far before `interpreters` */
        uint16_t words;                   /* 3.13: its size, as published */
    } runtime;
    struct { /* PyInterpreterState */
        uint16_t id, modules;
        uint16_t words;          /* 3.13: its size, as published */
        uint16_t type_tag_word;  /* 3.13, in words: the next version of a type */
        uint16_t singleton_word; /* likewise: the first static object */
        uint16_t gil;            /* a pointer, since interpreters may share one */
        uint16_t own_gil;        /* free-threaded */
        uint16_t gc;             /* the collector's state */
        uint16_t gc_collecting;  /* within that */
    } interp;
    struct { /* struct _gil_runtime_state */
        uint16_t size, enabled;
    } gil;
    struct { /* PyThreadState */
        uint16_t native_id;
        uint16_t size; /* 3.14 and later: of its public part */
    } thread;
    struct code_layout code;
    struct { /* str; unicode in 2.7 */
        uint16_t state, compact_data, data_pointer;
        uint16_t kind_unit, compact_mask, ascii_mask; /* bits of the state */
    } text;
    struct object_layout object;
    struct type_layout type;
    struct { /* PySetObject and setentry */
        uint16_t used, mask, table, entry_key;
    } set;
    struct dict_layout dict;
    struct keys_layout keys;
    struct coroutine_layout coroutine;
};

/* Fields of a struct that was copied in one piece: the layout's read sizes keep them in bounds.
 * Both give 0 for FIELD_ABSENT. */
static inline uint64_t field_word(const uint8_t *copy, uint16_t offset)
{
    uint64_t value = 0;
    if (offset != FIELD_ABSENT)
        memcpy(&value, copy + offset, sizeof(value));
    return value;
}

static inline uint32_t field_u32(const uint8_t *copy, uint16_t offset)
{
    return (uint32_t)field_word(copy, offset);
}

/* From 3.11: the size of a frame of the code object in `copy`. */
static inline uint64_t py_code_frame_words(const struct py_layout *layout, const uint8_t *copy)
{
    if (layout->code.frame_words != FIELD_ABSENT)
        return field_u32(copy, layout->code.frame_words);
    return layout->walk.frame_locals / sizeof(uint64_t) +
           field_u32(copy, layout->code.local_count) + field_u32(copy, layout->code.stack_size);
}

/* From 3.13, _PyRuntime starts with _Py_DebugOffsets: this header, then offsets. */
#define PY_PUBLISHED_COOKIE "xdebugpy"

struct py_published {
    char cookie[8];
    uint64_t version;
    uint64_t free_threaded;
    uint64_t rest[253]; /* more than any release has */
};

/* Fails, with the version's name, when there is no table for it. */
bool py_layout_load(struct py_layout *layout, const struct py_version *version, struct error *err);
/* Replaces the table's values with those that the interpreter publishes, if they make sense. */
bool py_layout_adopt(struct py_layout *layout, const struct py_published *published,
                     struct error *err);
