/* How a comparison's figures are spelled, alike in every format. */
#pragma once

#include "analysis/compare.h"
#include "profile/names.h"

/* "1.80s", or "180" in a comparison of counts. */
struct number_text spell_amount(const struct comparison *comparison, const struct change *change,
                                enum side side);
/* What is judged: the amount, or under by_share "25.0%". */
struct number_text spell_size(const struct comparison *comparison, const struct change *change,
                              enum side side);
/* The change against its own size before: "+133.8%", or "new". */
struct number_text spell_own_change(const struct comparison *comparison,
                                    const struct change *change);
/* A new string that says what the amounts are, as "per 60.00s recorded"; empty for plain sums. */
char *spell_basis(const struct comparison *comparison);
