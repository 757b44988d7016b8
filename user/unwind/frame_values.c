#include "unwind/frame_values.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "proc/copied.h"

/* They come before any other range. NULL past the last. */
static const struct copied_range *next_value(struct cursor *ranges)
{
    const struct copied_range *range = snapshot_next_range(ranges);
    bool is_value = range && range->kind == RANGE_COPIED_VALUE;
    return is_value && range->size >= sizeof(struct copied_value) ? range : NULL;
}

const struct py_frame *end_of_own_frames(const struct py_stack *stack)
{
    const struct py_frame *frame = stack->frames;
    for (; frame < stack->frames + stack->depth; frame++)
        if (py_code_is(frame->code, "_bootstrap", "/process.py"))
            break;
    return frame;
}

static const struct py_frame *find_frame(const struct py_frame *from, const struct py_frame *end,
                                         uint64_t address)
{
    for (; from < end; from++)
        if (from->copy->address == address)
            return from;
    return NULL;
}

static bool is_left_over(const struct frame_value *value, const struct py_stack *stack,
                         const struct label_plan *plan)
{
    if (value->frame == stack->frames || !value->frame->code)
        return !value->frame->code;
    const struct py_code *code = value->frame->code, *callee = value->frame[-1].code;
    /* A value from a task has the rule that applied there, not the one that led to it. */
    for (const struct label_rule *rule = plan->rules; rule < plan->rules + plan->program.rule_count;
         rule++)
        if (rule->not_above && (rule == value->rule || value->copied->awaiter) &&
            text_equal(rule->function, code->name) &&
            (!callee || text_ends_with(callee->filename, rule->not_above)))
            return true;
    return false;
}

/* A task's frames are visited from the outermost. */
static void insert(struct frame_value **values, struct frame_value value)
{
    array_push(*values, value);
    struct frame_value *at = &array_last(*values);
    for (; at > *values && at[-1].frame == value.frame && at[-1].copied->awaiter &&
           at[-1].copied->awaiter < value.copied->awaiter;
         at--)
        *at = at[-1];
    *at = value;
}

void frame_values_list(struct frame_value **values, const struct label_plan *plan,
                       const struct snapshot *snapshot, const struct py_stack *stack)
{
    array_clear(*values);
    const struct py_frame *from = stack->frames, *end = NULL;
    struct cursor ranges = snapshot_ranges(snapshot);
    for (const struct copied_range *range; (range = next_value(&ranges));) {
        const struct copied_value *copied = range_bytes(range);
        end = end ?: end_of_own_frames(stack);
        const struct py_frame *frame = find_frame(from, end, range->address);
        if (!frame || copied->rule >= plan->program.rule_count)
            continue;
        from = frame;
        struct frame_value value = {frame, &plan->rules[copied->rule], copied,
                                    range->size - sizeof(*copied)};
        if (!is_left_over(&value, stack, plan))
            insert(values, value);
    }
}

static char *whole_text(const struct copied_value *copied, const char *bytes, size_t size)
{
    if (copied->outcome == VALUE_TEXT)
        return py_characters_decode(bytes, size, MIN(MAX(copied->width, 1), 4));
    if (copied->outcome == VALUE_BYTES)
        return utf8_clean(bytes, size);
    uint64_t number = 0;
    memcpy(&number, bytes, MIN(size, sizeof(number)));
    if (copied->outcome == VALUE_BOOLEAN)
        return xstrdup(number ? "True" : "False");
    return xasprintf("%s%" PRIu64, copied->outcome == VALUE_NEGATIVE ? "-" : "", number);
}

char *copied_value_text(const struct copied_value *copied, const void *bytes, size_t size)
{
    AUTO_FREE char *text = whole_text(copied, bytes, size);
    return copied->is_cut ? xasprintf("%s" CUT_MARK, text) : TAKE(text);
}

char *frame_value_text(const struct frame_value *value)
{
    return copied_value_text(value->copied, value->copied + 1, value->size);
}

uint64_t frame_values_hash(const struct snapshot *snapshot)
{
    uint64_t hash = 0;
    struct cursor ranges = snapshot_ranges(snapshot);
    for (const struct copied_range *range; (range = next_value(&ranges));)
        hash = hash * GOLDEN_RATIO + hash_bytes(range, sizeof(*range) + range->size);
    return hash;
}
