/* Stores, prunes and pushes finished windows, off the thread that samples. */
#pragma once

#include "cli/options.h"

struct archiver;

/* Borrows both. */
struct archiver *archiver_create(const struct store *store, const struct options *options);
/* Waits for the last window to be stored, but not for a push. */
void archiver_destroy(struct archiver *archiver);
DEFINE_CLEANUP(struct archiver, archiver_destroy)

/* Takes `window` over and returns at once, unless the one before it is still being written. */
void archiver_submit(struct archiver *archiver, struct profile *window);
/* Stores the last window, without pushing it. False if this or any earlier one was not stored;
 * each failure has been printed. */
bool archiver_finish(struct archiver *archiver, const struct profile *window);
void archiver_wait_for_push(struct archiver *archiver);
