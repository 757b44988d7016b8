/* Selects the incidents of stored profiles. */
#pragma once

#include "store/merge.h"
#include "store/store.h"

/* Adds those of `profile` that the selection wants, if it wants any. */
bool merge_add_incidents(struct merge *merge, const struct profile *profile, struct error *err);
/* For LIST_INCIDENTS. It does not read the window. */
bool window_may_add_to_list(const struct store *store, const struct window_file *window,
                            const struct selection *selection);
/* Sorts an array by time, and keeps one report of each: of a stall, that of its end. */
void incidents_order(struct incident **incidents);
