/* Where CPython keeps the insides of its objects. Byte offsets, or FIELD_ABSENT. */
#pragma once

#include "types.h"

/* PyCodeObject, beside what walk_layout has */
struct code_layout {
    __u16 basic_size, flags, arguments, keyword_arguments, first_traceable;
    __u16 local_names, local_kinds, cell_names, free_names;
    __u16 frame_words, local_count, stack_size;
};

struct object_layout {
    __u16 payload; /* what follows the header: a float's value, a cell's content */
    __u16 tuple_items, list_items, long_digits;
    __u16 dict_before; /* how far before its object a managed dict's pointer lies */
};

/* PyTypeObject and PyHeapTypeObject */
struct type_layout {
    __u16 name, basic_size, item_size, flags, dict_offset, shared_keys, members, base, version;
};

/* PyDictObject and PyDictValues */
struct dict_layout {
    __u16 used, keys, values, mask, first_value;
};

/* PyDictKeysObject */
struct keys_layout {
    __u16 size, log2_index_bytes, kind, count, indices;
};

/* PyCoroObject, and the value stack of its frame */
struct coroutine_layout {
    __u16 frame;       /* a pointer up to 3.10, and then the frame itself */
    __u16 stack_top;   /* a pointer; from 3.10 to 3.13 an int that counts slots */
    __u16 stack_first; /* 3.10: the pointer to the first of those. Later it is the first local */
};

#define MEMBER_OBJECT 6
#define MEMBER_OBJECT_OR_UNSET 16

/* PyMemberDef, which is part of the stable ABI. */
struct member_definition {
    __u64 name;
    __u32 type;
    __u64 offset;
    __u64 flags, documentation;
};

/* Flags of a type. Most name the built-in type that it is, or derives from. */
enum py_type_flag {
    PY_TYPE_INLINE_VALUES = 1 << 2, /* from 3.13 */
    PY_TYPE_MANAGED_DICT = 1 << 4,  /* from 3.11 */
    PY_TYPE_HEAP = 1 << 9,          /* a class, whose name proves nothing */
    PY_TYPE_SMALL_INT = 1 << 23,    /* 2.7's int */
    PY_TYPE_LONG = 1 << 24,
    PY_TYPE_LIST = 1 << 25,
    PY_TYPE_TUPLE = 1 << 26,
    PY_TYPE_BYTES = 1 << 27,
    PY_TYPE_UNICODE = 1 << 28,
    PY_TYPE_DICT = 1 << 29,
};

#define PY_TYPE_METATYPE (1ULL << 31)

/* The one kind of keys whose entries start with a hash, from 3.11. */
#define KEYS_GENERAL 0
