/* What a cycle of waits needs beyond the snapshots: it may pass through a thread that runs no
 * Python, or through one that waits for the GIL and so never stands still. */
#pragma once

#include "dump/dumpee.h"

/* For a live process, after its snapshots and before its holders are read. */
void second_look_take(struct dumpee *dumpee);
/* Notes the call that a thread sleeps in. `index` is into the states. */
void second_look_note(struct dumpee *dumpee, size_t index, const struct system_call *call);

/* Whether only a release, a notification or a signal can end the call. */
bool call_waits_for_ever(const struct system_call *call);
