/* What a copy program has added to a snapshot, for the frames that turned out to be true. */
#pragma once

#include "unwind/label_plan.h"
#include "unwind/stack.h"

struct frame_value {
    const struct py_frame *frame;
    const struct label_rule *rule;
    const struct copied_value *copied;
    size_t size; /* of the bytes that follow that */
};

/* A forked worker of multiprocessing, or of Celery's copy of it, still has the frames of whatever
 * first needed the pool. It works for others ever after. */
const struct py_frame *end_of_own_frames(const struct py_stack *stack);

/* Refills an array, innermost first. A task that a frame leads to counts as its caller. */
void frame_values_list(struct frame_value **values, const struct label_plan *plan,
                       const struct snapshot *snapshot, const struct py_stack *stack);

static inline bool frame_value_is_found(const struct frame_value *value)
{
    return value->copied->outcome < VALUE_UNSET;
}

static inline bool frame_values_share_frame(const struct frame_value *a,
                                            const struct frame_value *b)
{
    return a->frame == b->frame && a->copied->awaiter == b->copied->awaiter;
}

/* A new string of clean UTF-8, for one that is found. */
char *frame_value_text(const struct frame_value *value);
char *copied_value_text(const struct copied_value *copied, const void *bytes, size_t size);

/* Tells snapshots apart that differ in any of them. */
uint64_t frame_values_hash(const struct snapshot *snapshot);
