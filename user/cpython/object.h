/* An object's type, and integers. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

/* Flags of a type. Most name the built-in type that it is, or derives from. */
enum py_type_flag {
    PY_TYPE_HEAP = 1 << 9,       /* a class, whose name proves nothing */
    PY_TYPE_SMALL_INT = 1 << 23, /* 2.7's int */
    PY_TYPE_LONG = 1 << 24,
    PY_TYPE_LIST = 1 << 25,
    PY_TYPE_TUPLE = 1 << 26,
    PY_TYPE_BYTES = 1 << 27,
    PY_TYPE_UNICODE = 1 << 28,
    PY_TYPE_DICT = 1 << 29,
};

uint64_t py_type_of(const struct py_runtime *runtime, struct memory *memory, uint64_t object);
/* 0 when unreadable. */
uint64_t py_type_flags(const struct py_runtime *runtime, struct memory *memory, uint64_t type);
/* Clean UTF-8, or NULL. */
char *py_type_name(const struct py_runtime *runtime, struct memory *memory, uint64_t type);

struct py_integer {
    uint64_t magnitude;
    bool negative;
    bool too_large; /* for `magnitude` */
};

/* False when the object is no integer. */
bool py_integer_read(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                     struct py_integer *integer);
