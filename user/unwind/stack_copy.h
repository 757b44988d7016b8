/* The registers and the C stack that came with a snapshot. */
#pragma once

#include "proc/memory.h"
#include "snapshot.h"

struct stack_copy {
    struct memory memory; /* only the copy: the live stack has moved on */
    const struct copied_range *range;
    const struct user_registers *registers;
};

/* It points into the snapshot. What that lacks is empty, or unknown. */
struct stack_copy stack_copy_of(const struct snapshot *snapshot);
const struct copied_range *snapshot_range_or_empty(const struct snapshot *snapshot,
                                                   enum range_kind kind);
