/* The three encodings in which CPython has mapped instructions to lines. */
#include "cpython/code.h"

#include "base/cursor.h"

#define NO_LINE 0

enum location_kind {
    LOCATION_ONE_LINE_FIRST = 10, /* the kinds before it stay on the same line */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

/* Up to 3.9: pairs that say how far the next line starts, and how many lines on it is. */
static int64_t search_lnotab(struct cursor table, int64_t line, int64_t position, bool is_signed)
{
    while (cursor_left(&table) > 0) {
        position -= cursor_u8(&table);
        if (position < 0)
            break;
        uint8_t step = cursor_u8(&table);
        line += is_signed ? (int8_t)step : step;
    }
    return table.failed ? NO_LINE : line;
}

/* 3.10: pairs that say how long a range is, and how many lines on from the last. */
static int64_t search_ranges(struct cursor table, int64_t line, int64_t position)
{
    while (cursor_left(&table) >= 2) {
        position -= cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        if (step != INT8_MIN)
            line += step;
        if (position < 0)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits a byte, the lowest first; the lowest of all is the sign. */
static int64_t read_signed_varint(struct cursor *table)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift <= 30; shift += 6) {
        uint8_t byte = cursor_u8(table);
        value |= (int64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            return value & 1 ? -(value >> 1) : value >> 1;
    }
    table->failed = true;
    return 0;
}

/* From 3.11: entries of several kinds. Only the first byte of each has its top bit set. */
static int64_t search_locations(struct cursor table, int64_t line, int64_t position)
{
    while (cursor_left(&table) > 0 && !table.failed) {
        uint8_t first = cursor_u8(&table);
        if (!(first & 0x80))
            continue; /* columns */
        enum location_kind kind = first >> 3 & 0xf;
        if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
            line += read_signed_varint(&table);
        else if (kind >= LOCATION_ONE_LINE_FIRST && kind != LOCATION_NONE)
            line += kind - LOCATION_ONE_LINE_FIRST;
        position -= ((first & 7) + 1) * 2;
        if (position < 0)
            return kind == LOCATION_NONE || table.failed ? NO_LINE : line;
    }
    return NO_LINE;
}

uint32_t py_code_line(const struct py_code *code, const struct py_version *version,
                      int32_t position)
{
    if (position < 0)
        return code->first_line;
    if (!code->line_table)
        return NO_LINE;
    struct cursor table = cursor_over(code->line_table, code->line_table_size);
    int64_t line;
    if (py_since(version, 11))
        line = search_locations(table, code->first_line, position);
    else if (py_since(version, 10))
        line = search_ranges(table, code->first_line, position);
    else
        line = search_lnotab(table, code->first_line, position, py_since(version, 6));
    return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
