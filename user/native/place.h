/* What a native or kernel frame is shown as. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/hash.h"
#include "base/util.h"

/* The strings are clean UTF-8, and "" where unknown. They live as long as the binary. */
struct place {
    const char *name; /* without a symbol: the function's offset in the binary, as "0x1a2b" */
    const char *file; /* of the source */
    uint32_t line;
    uint32_t first_line;
    const char *binary;
    const char *build_id;
    uint64_t offset; /* of the function, in the binary's file */
    bool is_plumbing;
    bool is_wrapper; /* it is plumbing when it calls a function of its own name */
    uint64_t hash;   /* of all that is shown; set by place_finish */
};

static inline void place_finish(struct place *place)
{
    const char *const texts[] = {place->name, place->file, place->binary, place->build_id};
    uint64_t parts[COUNT_OF(texts) + 3] = {place->line, place->first_line, place->offset};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        parts[i + 3] = hash_bytes(texts[i], strlen(texts[i]));
    place->hash = hash_bytes(parts, sizeof(parts));
}
