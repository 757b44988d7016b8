/* Adds up the selected samples of many profiles. */
#pragma once

#include "base/interner.h"
#include "formats/read.h"
#include "store/runs.h"
#include "store/selection.h"

struct merge {
    const struct selection *selection;
    struct profile *profile;
    struct coverage coverage;
    struct runs runs;
    uint64_t count, value;
    uint64_t listed_bytes; /* of the coverage's incidents */
    bool lacks_a_length;
    bool saw_loose_file; /* as opposed to a window */

    /* To explain an empty result, or a label that does nothing. */
    uint64_t first_seen, last_seen; /* starts of windows, selected or not */
    bool saw_unselected_labels;
    bool saw_undated;
    struct interner label_keys; /* of the samples of the chosen period */
};

void coverage_deinit(struct coverage *coverage);

bool merge_init(struct merge *merge, const struct selection *selection, struct error *err);
void merge_deinit(struct merge *merge);

/* Whether a window that starts then is selected. */
bool merge_wants_time(struct merge *merge, uint64_t start);
/* Adds what is selected of one file. */
bool merge_add(struct merge *merge, const struct input *input, struct error *err);
/* Adds samples that a server has selected, and summed over as many windows as their `runs` says. */
bool merge_add_selected(struct merge *merge, const struct input *input, struct error *err);
/* Notes windows of the chosen period, whatever their labels. merge_add does so by itself. */
void merge_note_period(struct merge *merge, struct lifetime span, uint64_t recorded);
/* Notes which recordings something that was added holds. */
void merge_note_provenance(struct merge *merge, const struct provenance *provenance);

void merge_note_label_key(struct merge *merge, const char *key);
/* Whether the selection names a label that no sample has had so far. */
bool merge_lacks_a_label(const struct merge *merge);

/* Completes the profile's info and the coverage. Fails, with the reason, when nothing was added. */
bool merge_finish(struct merge *merge, struct error *err);
