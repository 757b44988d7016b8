/* How the types that are written in C hold other objects, and where their buffers are. */
#pragma once

#include "cpython/asyncio_layout.h"

#define PY_HEAP_MINOR_OLDEST 8

/* What it takes, beside its fields, to measure an object and to find its items. */
enum py_kind {
    PY_KIND_PLAIN,
    PY_KIND_INT,
    PY_KIND_STR,
    PY_KIND_BYTES,
    PY_KIND_BYTEARRAY,
    PY_KIND_ARRAY,
    PY_KIND_BUFFERED,
    PY_KIND_DECIMAL,
    PY_KIND_STRINGIO,
    PY_KIND_TYPE,
    PY_KIND_FUNCTION,
    PY_KIND_FRAME,
    PY_KIND_GENERATOR,
    PY_KIND_MODULE,
    /* The rest have items. */
    PY_KIND_TUPLE,
    PY_KIND_LIST,
    PY_KIND_DICT,
    PY_KIND_ORDERED_DICT,
    PY_KIND_SET,
    PY_KIND_DEQUE,
    PY_KIND_RING,      /* SimpleQueue from 3.13 */
    PY_KIND_HAMT_NODE, /* of a Context */
    PY_KIND_NDARRAY,
    PY_KIND_COUNT,
};

/* What a word of an object is. */
enum py_link {
    PY_LINK_NONE,       /* no object, or one that it does not keep alive */
    PY_LINK_GUESS,      /* perhaps an object, which is then named after its type */
    PY_LINK_PART,       /* perhaps an object, which counts as a part of this one */
    PY_LINK_THROUGH,    /* an object that stands in this one's place, as a cell's content */
    PY_LINK_NAMED,      /* an attribute */
    PY_LINK_DICT,       /* its __dict__ */
    PY_LINK_GLOBALS,    /* a dict of variables that may be many */
    PY_LINK_PER_THREAD, /* a dict that has a __dict__ for each thread */
    PY_LINK_STRUCT,     /* the address of words that are PY_LINK_GUESS */
};

struct py_field {
    const char *type;
    uint8_t since, until; /* minor versions; 0 sets no bound */
    int8_t word;          /* from the end of the header; if negative, from the end of the struct */
    enum py_link link;
    const char *step; /* how a path spells it; NULL for not at all */
};

struct py_known_type {
    const char *name;
    enum py_kind kind;
    enum py_link rest; /* its words that are not among the fields */
    uint8_t since;
};

/* By tp_name. NULL for a type of which only its members are known. */
const struct py_known_type *py_known_type_find(const struct py_version *version, const char *name);
/* Gives the type's next field in this version, or NULL. `after` starts as NULL. */
const struct py_field *py_field_next(const struct py_version *version,
                                     const struct py_known_type *type,
                                     const struct py_field *after);

/* Byte offsets, or FIELD_ABSENT. */
struct py_heap_layout {
    struct py_asyncio_layout core; /* only what needs no _asyncio */
    uint16_t type_dict, type_weak_offset, static_type_size;
    uint16_t class_qualname, class_keys; /* its name and its slots are the two words before */
    uint16_t keys_usable, keys_log2_size;
    uint16_t list_allocated, set_inline_table;
    uint16_t text_utf8_size, text_utf8;
    uint16_t bytearray_allocated, bytearray_data; /* absent where a bytes holds the data */
    uint16_t array_data, array_allocated, array_format, format_item_size;
    uint16_t stringio_data, stringio_allocated;
    uint16_t buffered_data, buffered_size, decimal_data, decimal_allocated, decimal_inline_data;
    uint16_t deque_block, deque_first, deque_state;
    uint16_t ordered_nodes, ordered_node_count;
    uint16_t ring_items, ring_capacity, ring_used;
    uint16_t ndarray_data, ndarray_rank, ndarray_shape, ndarray_dtype, ndarray_flags;
    uint16_t dtype_kind, dtype_sizes; /* numpy 2 has its flags there, and then the size */
    uint16_t module_dict, module_state, module_definition, module_state_size;
    uint16_t frame_data;    /* from 3.11: a frame object's pointer to the frame */
    uint16_t generator_end; /* of its exception. What follows may never have been set */
    uint16_t frame_globals, function_globals;
};

struct py_heap_layout py_heap_layout_of(const struct py_runtime *runtime);
