/* Numbers are little-endian, and lengths are LEB128. */
#include "servers/clickhouse/rowbinary.h"

#include "base/array.h"
#include "formats/read.h"
#include "profile/names.h"

/* The members of a frame that have columns, in the columns' order after the kind. */
static const size_t members[] = {
    offsetof(struct frame, name),       offsetof(struct frame, file),
    offsetof(struct frame, short_file), offsetof(struct frame, binary),
    offsetof(struct frame, line),       offsetof(struct frame, first_line),
};
#define STRING_COLUMNS 4 /* the rest are numbers */

static uint32_t *member_of(const struct frame *frame, size_t column)
{
    return (uint32_t *)((char *)frame + members[column]);
}

void row_put_uint(uint8_t **rows, uint64_t value, size_t size)
{
    memcpy(array_extend(*rows, size), &value, size);
}

void row_put_length(uint8_t **rows, uint64_t length)
{
    for (; length >= 0x80; length >>= 7)
        array_push(*rows, (uint8_t)(length | 0x80));
    array_push(*rows, (uint8_t)length);
}

void row_put_string(uint8_t **rows, const char *text)
{
    size_t length = strlen(text);
    row_put_length(rows, length);
    memcpy(array_extend(*rows, length), text, length);
}

void row_put_labels(uint8_t **rows, const struct label_set *labels)
{
    row_put_length(rows, array_length(labels->items));
    array_each(label, labels->items)
        row_put_string(rows, label->key);
    row_put_length(rows, array_length(labels->items));
    array_each(label, labels->items)
        row_put_string(rows, label->value);
}

void row_put_window_key(uint8_t **rows, uint64_t window_id, const struct profile *window)
{
    const struct profile_info *info = profile_info(window);
    row_put_uint(rows, row_day_of(info->start_unix), sizeof(uint16_t));
    row_put_uint(rows, info->start_unix, sizeof(uint64_t));
    row_put_uint(rows, window_id, sizeof(uint64_t));
}

void row_put_window(uint8_t **rows, uint64_t window_id, const struct profile *window)
{
    const struct profile_info *info = profile_info(window);
    row_put_window_key(rows, window_id, window);
    row_put_uint(rows, info->duration, sizeof(uint64_t));
    row_put_string(rows, profile_mode_name(info->mode));
    row_put_uint(rows, info->rate, sizeof(uint32_t));
    row_put_string(rows, profile_string(window, info->sampler));
    row_put_uint(rows, info->losses.overrun, sizeof(uint64_t));
    row_put_uint(rows, info->losses.torn, sizeof(uint64_t));
    row_put_uint(rows, info->losses.unreadable, sizeof(uint64_t));
    row_put_uint(rows, info->losses.cut, sizeof(uint64_t));
}

void row_put_sample_labels(uint8_t **rows, struct label_set *labels,
                           const struct extent_text *extent)
{
    if (*extent->text)
        array_push(labels->items, (struct text_label){.key = LABEL_EXTENT, .value = extent->text});
    row_put_labels(rows, labels);
}

void row_put_stack(uint8_t **rows, const struct profile *profile, struct stack stack)
{
    row_put_length(rows, stack.depth);
    for (size_t i = 0; i < stack.depth; i++)
        row_put_string(rows, frame_kind_name(profile_frame(profile, stack.frames[i])->kind));
    for (size_t column = 0; column < COUNT_OF(members); column++) {
        row_put_length(rows, stack.depth);
        for (size_t i = 0; i < stack.depth; i++) {
            uint32_t member = *member_of(profile_frame(profile, stack.frames[i]), column);
            if (column < STRING_COLUMNS)
                row_put_string(rows, profile_string(profile, member));
            else
                row_put_uint(rows, member, sizeof(member));
        }
    }
}

size_t row_take_length(struct cursor *rows)
{
    uint64_t length = cursor_varint(rows);
    if (length <= cursor_left(rows))
        return length;
    rows->failed = true;
    return 0;
}

uint64_t row_take_sum(struct cursor *rows)
{
    uint64_t bits = cursor_u64(rows);
    double value;
    memcpy(&value, &bits, sizeof(value));
    return value >= 0 && value < 1e19 ? (uint64_t)value : UINT64_MAX;
}

const char *row_take_text(struct cursor *rows, struct interner *strings)
{
    size_t length = row_take_length(rows);
    return interner_keep_text(strings, cursor_take(rows, length) ?: "", length);
}

string_id row_take_string(struct cursor *rows, struct profile *profile)
{
    size_t length = row_take_length(rows);
    return profile_intern_text(profile, cursor_take(rows, length), length);
}

stack_id row_take_stack(struct cursor *rows, struct profile *profile)
{
    size_t depth = row_take_length(rows);
    if (depth > 2 * READ_MAX_DEPTH) {
        rows->failed = true;
        return 0;
    }
    AUTO_FREE struct frame *frames = xcalloc(depth + 1, sizeof(*frames));
    for (size_t i = 0; i < depth; i++)
        frame_kind_named(profile_string(profile, row_take_string(rows, profile)), &frames[i].kind);
    for (size_t column = 0; column < COUNT_OF(members); column++) {
        rows->failed |= row_take_length(rows) != depth;
        for (size_t i = 0; i < depth; i++)
            *member_of(&frames[i], column) =
                column < STRING_COLUMNS ? row_take_string(rows, profile) : cursor_u32(rows);
    }
    AUTO_FREE frame_id *ids = xcalloc(depth + 1, sizeof(*ids));
    for (size_t i = 0; i < depth; i++)
        ids[i] = profile_intern_frame(profile, &frames[i]);
    return profile_intern_stack(profile, ids, depth);
}
