/* The variables of all of a thread's frames. */
#pragma once

#include "cpython/locals.h"
#include "snapshot.h"

struct py_frame_values {
    uint64_t frame, code;
    struct py_local *locals; /* array */
    bool is_read;
};

struct py_stack_values {
    const struct py_runtime *runtime;
    size_t budget;
    struct py_frame_values *frames; /* array */
    bool omits_attributes;
};

void py_stack_values_deinit(struct py_stack_values *values);

/* Reads one frame after another of a thread that stands still. `is_still` is asked after each, and
 * that frame and the rest stay unread when it says no. */
void py_stack_values_read(struct py_stack_values *values, struct memory *live,
                          bool (*is_still)(void *context), void *context);
/* Adds the attributes of instances, likewise. py_stack_values_read ends in this. */
void py_stack_values_open_instances(struct py_stack_values *values, struct py_view *view,
                                    bool (*is_still)(void *context), void *context);
/* py_locals_confirm, for every frame. */
void py_stack_values_confirm(struct py_stack_values *values, struct memory *live);

/* For a thread that is stopped: reads its variables into a RANGE_VALUES at the end of `snapshot`,
 * which has room for SNAPSHOT_MAX_SIZE bytes. Frames that do not fit are left out. */
void py_stack_values_append(struct snapshot *snapshot, const struct py_runtime *runtime,
                            struct memory *live, size_t budget);
/* The same, from a copy. They are confirmed against the process. */
void py_stack_values_append_from(struct snapshot *snapshot, const struct py_runtime *runtime,
                                 struct memory *copy_of_live, struct memory *live, size_t budget);
/* Fills in the frames that such a range has. */
void py_stack_values_unpack(struct py_stack_values *values, const struct copied_range *range);
