/* What a native or kernel frame is shown as. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The strings are clean UTF-8, and "" where unknown. They live as long as the binary. */
struct place {
    const char *name; /* without a symbol: the function's offset in the binary, as "0x1a2b" */
    const char *file; /* of the source */
    uint32_t line;
    uint32_t first_line;
    const char *binary;
    const char *build_id;
    uint64_t offset; /* of the function, in the binary's file */
    bool is_inlined;
    bool is_plumbing;
    bool is_wrapper; /* it is plumbing when it calls a function of its own name */
    /* Room for a consumer to remember what it made of the place. Zero at first. */
    struct {
        uint32_t generation;
        uint32_t id;
    } memo;
};
