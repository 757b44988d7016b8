/* Fields of a struct that was copied in one piece. The layout's read sizes keep them in bounds. */
#pragma once

#include <stdint.h>
#include <string.h>

#include "walk_layout.h"

/* Both give 0 for FIELD_ABSENT. */
static inline uint64_t field_word(const uint8_t *copy, uint16_t offset)
{
    uint64_t value = 0;
    if (offset != FIELD_ABSENT)
        memcpy(&value, copy + offset, sizeof(value));
    return value;
}

static inline uint32_t field_u32(const uint8_t *copy, uint16_t offset)
{
    return (uint32_t)field_word(copy, offset);
}
