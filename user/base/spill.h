/* Bytes that are kept out of memory while any disk has room: a nameless file that moves to the next
 * temporary folder when its own fills, and at last into memory. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

struct spill {
    int fd;       /* to read with pread; a write may change it */
    size_t place; /* as for open_temporary_from */
};

/* Needs spill_deinit even if it fails. */
bool spill_init(struct spill *spill, struct error *err);
void spill_deinit(struct spill *spill);
/* Gives 0 or an errno value. What was written before a failure can still be read. */
int spill_write(struct spill *spill, const void *data, size_t size, off_t offset);
