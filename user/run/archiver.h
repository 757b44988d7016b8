/* Stores, prunes and pushes finished windows, off the thread that samples. It prints its own
 * failures. */
#pragma once

#include "run/push.h"
#include "store/writer.h"

struct archiver;

/* Takes `writer` over, and borrows the rest. `server` may be NULL. */
struct archiver *archiver_create(struct store_writer *writer, const struct server *server,
                                 const struct store_config *config);
/* Frees it, and leaves a push that is running to itself. False if a window is missing from the
 * store or was deleted undelivered, or if archiver_push met an error. */
bool archiver_close(struct archiver *archiver);

/* Before recording. False if the store can take nothing, even after pruning. */
bool archiver_make_room(struct archiver *archiver);
/* Unless `stores`, these two only prune and push.
 *
 * Takes `window` over and returns at once, unless the one before it is still being written. */
void archiver_submit(struct archiver *archiver, struct profile *window, bool stores);
/* Stores the last window, without pushing it, and frees the store for the next run. */
void archiver_finish(struct archiver *archiver, const struct profile *window, bool stores);
/* Pushes now, and then prunes what was spared for that push. */
void archiver_push(struct archiver *archiver);
/* In its place: prunes the earlier runs' windows that were spared for it. */
void archiver_skip_push(struct archiver *archiver);
