/* Adds up the selected samples of many profiles. */
#pragma once

#include "fleet/source.h"
#include "formats/read.h"

struct merge {
    const struct selection *selection;
    struct profile *profile;
    struct coverage coverage;
    uint64_t count, nanoseconds;

    /* To explain an empty result. */
    uint64_t first_seen, last_seen; /* starts of windows, selected or not */
    bool saw_unselected_labels;
    bool saw_undated;
};

bool merge_init(struct merge *merge, const struct selection *selection, struct error *err);
void merge_deinit(struct merge *merge);

/* Whether a window that starts then is selected. */
bool merge_wants_time(struct merge *merge, uint64_t start);
/* Adds what is selected of one file. */
bool merge_add(struct merge *merge, const struct input *input, struct error *err);
/* Adds samples that a server has selected, and summed over `windows` that took `recorded` in all.
 */
bool merge_add_selected(struct merge *merge, const struct input *input, uint64_t windows,
                        uint64_t recorded, struct error *err);
/* Fails, with the reason, when nothing was added. */
bool merge_check(const struct merge *merge, struct error *err);
