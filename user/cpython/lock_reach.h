/* Whether a frame could take or release a lock by a call, of which no trace would be left. */
#pragma once

#include "cpython/lock_reader.h"

/* Adds to `*objects`, an array, the locks that the frame has at hand if its code makes such calls:
 * in its variables, in the globals that it names, and in the attributes of those that it names. */
void py_locks_in_reach(struct py_lock_reader *reader, const struct frame_copy *frame,
                       uint64_t **objects);
