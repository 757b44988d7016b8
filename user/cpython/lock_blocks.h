/* The `with` statements whose bodies a frame is in. */
#pragma once

#include "cpython/lock_reader.h"

struct py_with {
    uint64_t manager;
    uint64_t exit_code; /* of its __exit__; 0 when that is built in */
};

/* An array, the innermost first. A statement counts only from when __enter__ has returned until
 * just before __exit__ is called. */
struct py_with *py_withs_read(struct py_lock_reader *reader, const struct frame_copy *frame);
/* The frame of a generator that is suspended, with no address if there is none. */
struct frame_copy py_generator_frame(struct py_lock_reader *reader, uint64_t generator);
