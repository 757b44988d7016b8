/* Narrows a profile to what the user asked to see: some of its stacks, and of those the own code.
 */
#pragma once

#include "analysis/own_code.h"

/* Lists are arrays. A zeroed struct changes nothing. */
struct lens {
    bool own;
    const char **own_names; /* as own_code's `named` */
    /* Extended regular expressions, which must compile. A stack is kept if it has a frame that one
     * of `focus` matches, and none that one of `ignore` does. */
    const char **focus, **ignore;
    bool skip_idle_threads;
};

static inline bool lens_drops_samples(const struct lens *lens)
{
    return lens->focus || lens->ignore || lens->skip_idle_threads;
}

static inline bool lens_is_plain(const struct lens *lens)
{
    return !lens->own && !lens_drops_samples(lens);
}

/* A new profile without a timeline, whose title also says what it leaves out. Origins keep their
 * ids, and incidents stay whole. */
struct profile *lens_apply_to_totals(const struct lens *lens, const struct profile *profile);
/* The same with its timeline, if it has one; only that can fail. */
struct profile *lens_apply(const struct lens *lens, const struct profile *profile,
                           struct error *err);
/* Replaces `*profile`, and its array of lifetimes by stack. Fails when no sample is left. */
bool lens_narrow(const struct lens *lens, struct profile **profile, struct lifetime **lifetimes,
                 struct error *err);
