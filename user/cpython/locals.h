/* The variables of a frame. */
#pragma once

#include "cpython/runtime.h"
#include "cpython/view.h"

/* A frame's variables past this many are left out, and one named CUT_MARK stands for them. */
#define PY_LOCALS_MAX 1024
/* Stands for a value that is not proved to have been the variable's. */
#define PY_UNVERIFIED "<unverified>"

struct py_local {
    char *name;
    char *value;                 /* as py_value_describe gives it, or PY_UNVERIFIED */
    uint64_t address;            /* of the value; 0 when it is unverified */
    struct py_local *attributes; /* array; only at an instance's innermost variable in a stack */
    uint32_t slot;
    bool is_argument;   /* a positional parameter */
    bool is_unverified; /* it may even have been unbound */
    bool is_shared;     /* another thread could change it: it is in a cell, or has a mutable part */
};

/* Without a name. It is unverified unless the view vouches for all that was read since it was last
 * asked. The value is NULL when `object` is 0. */
struct py_local py_local_describe(const struct py_runtime *runtime, struct py_view *view,
                                  uint64_t object, size_t budget);
/* Makes it unverified. */
void py_local_take_back(struct py_local *local);
/* Stands for those that are left out. `why` is CUT_MARK or PY_UNVERIFIED. */
struct py_local py_local_for_rest(const char *why);

/* An array of the variables that are bound, in the order of their slots. One that a closure shares
 * is given as the content of its cell. */
struct py_local *py_locals_read(const struct py_runtime *runtime, struct py_view *view,
                                uint64_t frame, uint64_t code, size_t budget);
/* The variables that a frame of `code` has, all unverified. */
struct py_local *py_locals_list(const struct py_runtime *runtime, struct memory *fixed,
                                uint64_t code);
/* Other threads run while one stands still, and can free what a shared value leads to in the middle
 * of a read. This reads such values again, and takes back those that differ. */
void py_locals_confirm(struct py_local *locals, const struct py_runtime *runtime,
                       struct py_view *afresh, uint64_t frame, uint64_t code, size_t budget);

/* Where the frames of one code object keep a variable. */
struct py_local_place {
    bool exists;
    bool is_in_cell;
    uint32_t slot;
    int32_t closure_index; /* of its cell in a function's closure; -1 unless it is free */
};

struct py_local_place py_local_find(const struct py_runtime *runtime, struct memory *fixed,
                                    uint64_t code, const char *name);
/* How many slots a frame of `code` has for variables: one more than PY_LOCALS_MAX at most. */
size_t py_locals_count(const struct py_runtime *runtime, struct memory *fixed, uint64_t code);
void py_locals_free(struct py_local *locals);
