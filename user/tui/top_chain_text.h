/* How `top` spells chains of suspended tasks. The strings are new. */
#pragma once

#include "analysis/top_stats.h"

/* Its last `steps` past counts, oldest first, and the present one. */
char *trend_spell(const struct top_trend *trend, size_t steps);
/* The KIND of its `[await: KIND]`, or "". */
char *chain_spell_awaited(const struct profile *profile, const struct top_chain *chain);
char *chain_spell_name(const struct profile *profile, const struct top_chain *chain);
/* As "175 tasks awaiting Lock: audit". */
char *chain_describe(const struct profile *profile, const struct top_chain *chain);
/* The frame that says best where it is. The stats' own code must be up to date. */
const struct frame *chain_place(const struct top_stats *stats, const struct top_chain *chain);
char *chains_summarize(const struct top_chains *chains);
