/* Saves a result that could not be written where it belongs. */
#pragma once

#include "base/output.h"

/* Can write the same thing more than once. A failed write to `out` is the caller's to find. */
struct writer {
    bool (*write)(const void *context, FILE *out, struct error *err);
    const void *context;
};

/* The places that `rescue` tries, in order. NULL past the last. */
const char *rescue_folder(size_t index);
/* Writes a file like "pybpf-NAME" that only `owner` can read, and that replaces nothing, in the
 * first of $TMPDIR, /var/tmp, /tmp, the working directory and /dev/shm that takes it all.
 * `failure` is the error that made this necessary: its remedy then says where the file is. */
bool rescue(const char *name, struct owner owner, struct writer writer, struct error *failure);
bool rescue_bytes(const char *name, struct owner owner, const void *data, size_t size,
                  struct error *failure);
