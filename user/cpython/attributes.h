/* One level of an instance: its slots, and what is in its __dict__. */
#pragma once

#include "cpython/locals.h"

/* Attributes past this many are left out, and one named CUT_MARK stands for them. */
#define PY_ATTRIBUTES_MAX 64

/* An array. Empty for a class and a module, and without names such as __wrapped__. */
struct py_local *py_attributes_read(const struct py_runtime *runtime, struct py_view *view,
                                    uint64_t object, size_t budget);
/* As py_locals_confirm: any thread can set an attribute. */
void py_attributes_confirm(struct py_local *attributes, const struct py_runtime *runtime,
                           struct py_view *afresh, uint64_t object, size_t budget);
