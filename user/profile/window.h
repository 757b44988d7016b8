/* A profile's samples, summed within consecutive spans of time. */
#pragma once

#include "profile/copier.h"

struct slice {
    uint64_t start; /* on the profile's clock */
    uint64_t end;
    struct sample *samples; /* array; their times mean nothing */
};

/* All of a profile, as one slice. */
struct slice slice_of_totals(const struct profile *profile);

/* Turns the ids in `slice` into those of the copier's new profile. */
void slice_translate(struct slice *slice, struct copier *copier);

#define AUTO_SLICES AUTO(slices_free)

/* Frees an array of slices. */
void slices_free(struct slice **slices);
size_t slices_sample_count(const struct slice *slices);
/* Moves the next slice's samples into slice `index`, and closes the gap. */
void slices_join(struct slice *slices, size_t index);

/* Cuts the timeline into as many slices as fit in bounded memory, or gives one slice when there is
 * no timeline. For a profile merged from stored ones, `windows` is an array of their spans, in any
 * order; else NULL. Gives an array, or NULL. */
struct slice *slices_cut(const struct profile *profile, const struct slice *windows,
                         struct error *err);
