/* Notices an app or a pod that gets its name after its Python was found, as from a configuration
 * file. Only for this folder. */
#pragma once

#include "targets/candidate.h"

/* Fills in the app that a Python which has just been found has from its parent. */
void name_watch_inherit(struct targets *targets, pid_t pid, struct process_origin *origin);
/* Plans a few looks, over the next minute or so. */
void name_watch_start(struct targets *targets, struct candidate *candidate);
/* Makes its Python anew if a look is due, and finds other names. */
void name_watch_look(struct targets *targets, struct candidate *candidate, uint64_t now);
