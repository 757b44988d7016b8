/* Four bits for each 16 bytes of the target's memory, which is the size of the smallest object. */
#pragma once

#include "base/cleanup.h"
#include "heap/walk/quick_map.h"

#define MARK_UNIT 16
#define MARK_REGION (UINT64_C(128) << 10)
#define MARK_CELLS (MARK_REGION / MARK_UNIT / 2)

enum mark {
    /* The low two bits are one of these. */
    MARK_NONE,
    MARK_RESERVED, /* a holder whose turn is yet to come has the first right to it */
    MARK_SOLE,     /* counted, through its only reference */
    MARK_CLOSED,   /* counted, and more references to it are expected */
    MARK_STATE = 3,

    MARK_ALLOCATION = 4, /* one that was counted starts here */
    MARK_STRAY = 8,      /* an object that no root had reached */
};

struct marks {
    struct quick_map regions; /* by address / MARK_REGION + 1: its cells */
};

struct marks *marks_create(void);
void marks_destroy(struct marks *marks);
DEFINE_CLEANUP(struct marks, marks_destroy)

uint8_t *marks_add_region(struct marks *marks, uint64_t address);
/* Calls `visit`, until it gives false, for each address with that bit. It may set marks. */
void marks_each(struct marks *marks, enum mark bit, bool (*visit)(void *context, uint64_t address),
                void *context);

static inline uint8_t *marks_region(struct marks *marks, uint64_t address)
{
    return (uint8_t *)(uintptr_t)quick_map_get(&marks->regions, address / MARK_REGION + 1);
}

static inline unsigned marks_get(struct marks *marks, uint64_t address)
{
    const uint8_t *cells = marks_region(marks, address);
    size_t unit = address % MARK_REGION / MARK_UNIT;
    return cells ? cells[unit / 2] >> unit % 2 * 4 & 15 : 0;
}

/* Replaces the bits of `mask`. */
static inline void marks_set(struct marks *marks, uint64_t address, unsigned mask, unsigned bits)
{
    uint8_t *cells = marks_region(marks, address) ?: marks_add_region(marks, address);
    size_t unit = address % MARK_REGION / MARK_UNIT, shift = unit % 2 * 4;
    cells[unit / 2] = (cells[unit / 2] & ~(mask << shift)) | bits << shift;
}
