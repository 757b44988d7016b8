/* The variables of a frame. */
#pragma once

#include "cpython/runtime.h"
#include "proc/memory.h"

/* A frame's variables past this many are left out, and one named CUT_MARK stands for them. */
#define PY_LOCALS_MAX 1024

struct py_local {
    char *name;
    char *value;      /* as py_value_describe gives it */
    uint64_t address; /* of the value */
    bool is_argument; /* a positional parameter */
};

/* An array of the variables that are bound, in the order of their slots. One that a closure shares
 * is given as the content of its cell. */
struct py_local *py_locals_read(const struct py_runtime *runtime, struct memory *memory,
                                uint64_t frame, uint64_t code, size_t budget);
void py_locals_free(struct py_local *locals);
