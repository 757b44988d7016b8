#include "analysis/change_names.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"

/* A scaled amount can pass what a side could hold. */
#define LARGEST_AMOUNT 1e19

struct number_text spell_amount(const struct comparison *comparison, const struct change *change,
                                enum side side)
{
    uint64_t amount = (uint64_t)round(fmin(change->amounts[side], LARGEST_AMOUNT));
    return comparison->has_values ? comparison->unit->spell(amount) : spell_count(amount);
}

struct number_text spell_size(const struct comparison *comparison, const struct change *change,
                              enum side side)
{
    if (!comparison->options.by_share)
        return spell_amount(comparison, change, side);
    struct number_text spelled;
    snprintf(spelled.text, sizeof(spelled.text), "%.1f%%", 100 * change->shares[side]);
    return spelled;
}

struct number_text spell_own_change(const struct comparison *comparison,
                                    const struct change *change)
{
    struct number_text spelled = {"new"};
    double percent = 100 * comparison_own_change(comparison, change);
    if (isfinite(percent))
        snprintf(spelled.text, sizeof(spelled.text), "%+.*f%%", percent < 1000, percent);
    return spelled;
}

char *spell_basis(const struct comparison *comparison)
{
    const struct profile_info *before = profile_info(comparison->matched[BEFORE]);
    const struct profile_info *after = profile_info(comparison->matched[AFTER]);
    if (comparison->options.per == PER_SECOND && comparison->scales[BEFORE] != 1)
        return xasprintf("per %s recorded", spell_seconds(profile_info_length(after)).text);
    if (comparison->options.per == PER_RUN && (before->runs > 1 || after->runs > 1))
        return xasprintf("per run, as the means of %s and %s", spell_count(before->runs).text,
                         spell_count(after->runs).text);
    return xstrdup("");
}
