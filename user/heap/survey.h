/* Finds whose each resident page is: Python's pools', malloc's, a file's or a stack's. A walk of
 * the objects then claims its share. It needs no symbols. */
#pragma once

#include "heap/rss.h"
#include "proc/bulk_memory.h"

struct survey;

/* Take it just before the walk. `bulk` must outlive it. */
struct survey *survey_take(struct bulk_memory *bulk);
void survey_destroy(struct survey *survey);
DEFINE_CLEANUP(struct survey, survey_destroy)

/* Once for each allocation of a counted object: the object with what precedes it, a list's items,
 * an array's data. It reads nothing. Only what is resident counts, as its allocator rounds it. */
void survey_claim(struct survey *survey, uint64_t address, uint64_t size);
struct rss survey_rss(const struct survey *survey);

/* Calls `visit`, until it gives false, for each block that is in use now in pymalloc's pools or
 * mimalloc's pages, by address. A block need not hold an object. `visit` may read. */
void survey_each_block(struct survey *survey,
                       bool (*visit)(void *context, uint64_t address, uint64_t size),
                       void *context);
/* The same for malloc's chunks in use that are too large for a pool, as large objects are; and for
 * all of them where there are no pools. */
void survey_each_chunk(struct survey *survey,
                       bool (*visit)(void *context, uint64_t address, uint64_t size),
                       void *context);
