/* Decodes a pprof message within a bounded amount of memory. */
#pragma once

#include <formats/pprof.pb-c.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"

/* Starts zeroed. */
struct unpacked_pprof {
    const Pprof__Profile *message; /* without its samples */
    size_t samples_left;
    struct cursor unread;
    struct arena message_arena, sample_arena;
};

/* `bytes` must last while samples are left. */
bool unpack_pprof(struct unpacked_pprof *unpacked, const char *bytes, size_t size,
                  struct error *err);
/* The next sample, which lasts until the next call, or NULL for a failure. */
const Pprof__Sample *unpack_pprof_sample(struct unpacked_pprof *unpacked, struct error *err);
void unpacked_pprof_deinit(struct unpacked_pprof *unpacked);
