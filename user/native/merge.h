/* Interleaves a thread's Python frames with its native ones. Whatever became of the native stack,
 * every Python frame comes out, once and in order. */
#pragma once

#include "native/unwind.h"

/* Python frames that one call of the evaluator runs. */
struct python_run {
    uint32_t count;
    /* Of something that the evaluator keeps in its C frame. Where it is 0, as before 3.10, runs are
     * dealt out to the evaluator's frames in order. */
    uint64_t address;
};

struct python_runs {
    struct python_run *items; /* array, innermost first */
    bool cut;                 /* outer frames are missing */
};

enum merged_kind {
    MERGED_PYTHON,
    MERGED_NATIVE,
    MERGED_KERNEL,
    MERGED_GAP, /* native frames are missing here */
};

#define NATIVE_GAP_NAME "[native frames missing]"

struct merged_frame {
    uint32_t kind;       /* enum merged_kind */
    uint32_t python;     /* which Python frame, counting from the innermost */
    struct place *place; /* of a native or kernel frame */
};

/* Adds to the array `*merged`, innermost first. */
void native_merge(struct merged_frame **merged, const struct native_stack *native,
                  const struct python_runs *python, struct space *space, bool keep_plumbing);
