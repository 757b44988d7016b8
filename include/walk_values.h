/* Adds the value at the end of a path to the snapshot, or the reason that there is none. */
#pragma once

#include "walk_awaiter.h"
#include "walk_ranges.h"

#define TEXT_IS_COMPACT 0x8
#define DIGIT_BITS 30
#define DIGITS_MOST 3

WALK_INLINE void walk_give(struct walk *walk, enum value_outcome outcome, __u64 content, __u64 size)
{
    struct program_run *run = &walk->run;
    run->value.outcome = outcome;
    run->value.is_cut = size > VALUE_BYTES_MOST;
    run->content = content;
    run->content_size = size > VALUE_BYTES_MOST ? VALUE_BYTES_MOST : size;
    run->stage = STAGE_REPORT;
}

/* An instance of a subclass, such as an enum's member, keeps its characters apart. */
WALK_INLINE void walk_give_text(struct walk *walk)
{
    const struct walk_layout *layout = &walk->layout;
    __u64 text = walk->run.object;
    struct text_header header;
    bool is_read = walk_read(walk, &header, sizeof(header), text + layout->text_length);
    __u64 width = walk_text_width(walk, &header), size = header.length * width;
    __u64 content = walk_content_end(walk, text, &header, true) - size;
    if (!(header.state >> (layout->text_kind_shift & 31) & TEXT_IS_COMPACT))
        content = walk_word(walk, text + layout->text_wide_data);
    walk->run.value.width = width;
    walk_give(walk, is_read && width ? VALUE_TEXT : VALUE_UNREADABLE, content, size);
}

/* From 3.12 the sign and the number of digits share a tagged word. */
WALK_INLINE enum value_outcome walk_load_number(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __s64 size;
    if (!walk_read(walk, &size, sizeof(size), run->object + walk->layout.object_size))
        return VALUE_UNREADABLE;
    bool is_tagged = walk->layout.version >= 312;
    bool is_negative = is_tagged ? (size & 3) == 2 : size < 0;
    __u64 count = run->number = is_tagged     ? (__u64)size >> 3
                                : is_negative ? -(__u64)size
                                              : (__u64)size;
    if (run->type_flags & PY_TYPE_LONG) {
        __u32 digits[DIGITS_MOST] = {0};
        PIN_VALUE(count);
        if (count > DIGITS_MOST ||
            !walk_read(walk, digits, count * sizeof(*digits),
                       run->object + walk->layout.object.long_digits) ||
            digits[2] >> (64 - 2 * DIGIT_BITS))
            return VALUE_OTHER_TYPE;
        run->number =
            digits[0] | (__u64)digits[1] << DIGIT_BITS | (__u64)digits[2] << 2 * DIGIT_BITS;
    }
    if ((walk_type_name(walk) & FIVE_BYTES) == NAME_OF_BOOL)
        return VALUE_BOOLEAN;
    return is_negative ? VALUE_NEGATIVE : VALUE_NUMBER;
}

WALK_INLINE void walk_give_value(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __u64 flags = run->type_flags;
    bool is_python_3 = walk->layout.version >= 300;
    if (flags & PY_TYPE_UNICODE && is_python_3)
        walk_give_text(walk);
    else if (!WALK_USES(walk, OP_TEXT_OR_NUMBER))
        walk_fail(walk, VALUE_OTHER_TYPE);
    else if (flags & PY_TYPE_BYTES)
        walk_give(walk, VALUE_BYTES, run->object + walk->layout.bytes_data,
                  walk_size_of(walk, run->object));
    else if (flags & (is_python_3 ? PY_TYPE_LONG : PY_TYPE_LONG | PY_TYPE_SMALL_INT))
        walk_give(walk, walk_load_number(walk), 0, sizeof(run->number));
    else
        walk_fail(walk, walk_type_name(walk) == NAME_OF_NONE ? VALUE_UNSET : VALUE_OTHER_TYPE);
}

/* Unless this thread holds the GIL, another may have replaced the object and freed it. */
WALK_INLINE bool walk_value_stood_still(struct walk *walk)
{
    if (WALK_USES(walk, OP_AWAITER) && !walk_awaiter_stood_still(walk))
        return false;
    return walk->snapshot.flags & SNAPSHOT_HOLDS_GIL ||
           walk_reference(walk, walk->run.slot) == walk->run.object;
}

WALK_INLINE bool walk_copy_content(struct walk *walk, void *to)
{
    struct program_run *run = &walk->run;
    __u64 size = run->content_size;
    PIN_VALUE(size);
    *(loose_u64 *)to = run->number;
    bool is_number = run->value.outcome >= VALUE_NUMBER;
    return (is_number || (size <= VALUE_BYTES_MOST && walk_read(walk, to, size, run->content))) &&
           walk_value_stood_still(walk);
}

/* False when there is no room. */
WALK_INLINE bool walk_report_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    struct copied_range *range = walk_open_range(walk, RANGE_COPIED_VALUE, run->anchor,
                                                 sizeof(run->value) + VALUE_BYTES_MOST);
    if (!range)
        return false;
    struct copied_value *value = (struct copied_value *)(range + 1);
    if (run->value.outcome < VALUE_UNSET && !walk_copy_content(walk, value + 1))
        run->value.outcome = VALUE_UNREADABLE;
    bool has_value = run->value.outcome < VALUE_UNSET;
    *value = run->value;
    value->op = run->op;
    walk_close_range(walk, range, sizeof(*value) + (has_value ? run->content_size : 0));
    if (has_value)
        run->matches &= ~RULE_AT(walk, run->rule).alternatives;
    if (WALK_USES(walk, OP_TASK) && has_value &&
        RULE_AT(walk, run->rule).ends_with_value >> run->task_rule % PROGRAM_RULES_MOST & 1)
        run->task = 0;
    /* A task's frames come outermost first, so a better value may follow. */
    if (has_value && !run->depth)
        run->ended |= RULE_AT(walk, run->rule).ends_with_value;
    run->stage = STAGE_RULE;
    return true;
}
