/* Decodes a pprof message within a bounded amount of memory. */
#pragma once

#include <formats/pprof.pb-c.h>

#include "base/error.h"

/* Starts zeroed. */
struct unpacked_pprof {
    const Pprof__Profile *message;
    char **blocks; /* array */
    char *room;
    size_t room_size;
    size_t used;
};

bool unpack_pprof(struct unpacked_pprof *unpacked, const char *bytes, size_t size,
                  struct error *err);
void unpacked_pprof_deinit(struct unpacked_pprof *unpacked);
