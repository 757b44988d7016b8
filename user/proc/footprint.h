/* The ranges that some work has read, so that they can be copied at once and the work done again
 * over the copy. */
#pragma once

#include "proc/memory.h"

struct footprint_range {
    uint64_t address;
    uint32_t size;
    uint32_t offset; /* in `bytes` */
};

/* Start with footprint_init. */
struct footprint {
    struct memory memory; /* the copy, else `behind`; it notes each read */
    struct memory *behind;
    struct footprint_range *reads;  /* array */
    struct footprint_range *ranges; /* array, by address: what the copy holds */
    uint8_t *bytes;                 /* array */
    bool has_strayed;               /* something was read that the copy lacks */
};

void footprint_init(struct footprint *footprint);
void footprint_deinit(struct footprint *footprint);

/* Forgets the copy. */
void footprint_clear(struct footprint *footprint);
/* Forgets the reads, and gives the memory for another pass. */
struct memory *footprint_begin(struct footprint *footprint, struct memory *behind);
/* Lays out a copy of what the last pass read, for the caller to fill. Work that alternates between
 * a few places is served too: the last copy's ranges stay while they are few. False if it is too
 * large. */
bool footprint_plan(struct footprint *footprint);
/* From the copy alone, and not noted. */
bool footprint_peek(const struct footprint *footprint, uint64_t address, void *buffer, size_t size);
