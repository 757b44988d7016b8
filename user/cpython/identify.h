/* Tells which CPython a file holds. */
#pragma once

#include "cpython/image.h"

/* Copies the file's _Py_DebugOffsets, which exists from 3.13. */
bool py_image_published(const struct py_image *image, struct py_published *published);
/* Uses the file alone where it can, so it works before the interpreter has started. */
bool py_image_version(const struct py_image *image, struct py_version *version);
bool py_image_is_debug(const struct py_image *image);
