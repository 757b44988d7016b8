/* Steps through a protobuf message without decoding it. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/cursor.h"

struct wire_field {
    uint64_t number;
    ProtobufCWireType type;
    uint64_t value;        /* of a varint */
    struct cursor content; /* of any other */
    struct cursor whole;   /* with its tag */
};

/* False at the end, and when it fails the cursor. */
static inline bool wire_next(struct cursor *bytes, struct wire_field *field)
{
    if (!cursor_left(bytes) || bytes->failed)
        return false;
    const uint8_t *first = bytes->at;
    uint64_t tag = cursor_varint(bytes), size = 0;
    *field = (struct wire_field){.number = tag >> 3, .type = tag & 7};
    if (field->type == PROTOBUF_C_WIRE_TYPE_VARINT)
        field->value = cursor_varint(bytes);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        size = cursor_varint(bytes);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_64BIT)
        size = sizeof(uint64_t);
    else if (field->type == PROTOBUF_C_WIRE_TYPE_32BIT)
        size = sizeof(uint32_t);
    else
        bytes->failed = true;
    const void *start = cursor_take(bytes, size);
    field->content = cursor_over(start, start ? size : 0);
    field->whole = cursor_over(first, bytes->at - first);
    return !bytes->failed;
}

/* Whether it is a message, a string or a packed list, of that number. */
static inline bool wire_is_bytes(const struct wire_field *field, uint64_t number)
{
    return field->number == number && field->type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
}
