#include "tui/top_chain_text.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/util.h"
#include "profile/names.h"

/* An older count is said to be so. */
#define FRESH (2 * SECOND)

static char level_of(uint64_t count, uint64_t height)
{
    uint64_t top = strlen(TREND_LEVELS) - 1;
    return TREND_LEVELS[count ? (count * top + height - 1) / height : 0];
}

/* It starts from no tasks, so that a wavering count does not look like a growing one. */
char *trend_spell(const struct top_trend *trend, size_t steps)
{
    uint32_t height = top_trend_height(trend);
    char *levels = xcalloc(steps + 2, 1);
    for (size_t i = 0; i < steps; i++)
        levels[i] = level_of(trend->past[steps - 1 - i], height);
    levels[steps] = level_of(trend->now, height);
    return levels;
}

char *chain_spell_awaited(const struct profile *profile, const struct top_chain *chain)
{
    if (!stack_is_of_task(profile, chain->stack))
        return xstrdup("");
    const char *kind =
        profile_string(profile, top_wait_of(profile, chain->stack)->name) + strlen(AWAIT_PREFIX);
    return xasprintf("%.*s", (int)strcspn(kind, "]"), kind);
}

char *chain_spell_name(const struct profile *profile, const struct top_chain *chain)
{
    if (chain->names_differ && !chain->name_length)
        return xstrdup("(several)");
    return xasprintf("%.*s%s", (int)chain->name_length, profile_string(profile, chain->name),
                     chain->names_differ ? "*" : "");
}

/* Nearly every chain ends in asyncio itself, which says least about it. */
static int rank_as_place(const struct top_stats *stats, const struct frame *frame)
{
    if (frame->kind != FRAME_PYTHON)
        return 0;
    if (own_code_has(&stats->own, stats->profile, frame))
        return 3;
    return own_code_is_standard(&stats->own, frame) ? 1 : 2;
}

const struct frame *chain_place(const struct top_stats *stats, const struct top_chain *chain)
{
    struct stack code = top_code_of(stats->profile, chain->stack);
    const struct frame *place = profile_frame(stats->profile, 0);
    for (size_t i = 0; i < code.depth; i++) {
        const struct frame *frame = profile_frame(stats->profile, code.frames[i]);
        if (!i || rank_as_place(stats, frame) >= rank_as_place(stats, place))
            place = frame;
    }
    return place;
}

static unsigned whole_seconds(uint64_t time)
{
    return (unsigned)((time + SECOND / 2) / SECOND);
}

char *chains_summarize(const struct top_chains *chains)
{
    AUTO_FREE char *age = xasprintf(", counted %us ago", whole_seconds(chains->age));
    return xasprintf("%s suspended task%s%s; Change and Trend cover %us",
                     spell_count(chains->tasks).text, chains->tasks == 1 ? "" : "s",
                     chains->age > FRESH ? age : "", whole_seconds(chains->span));
}

char *chain_describe(const struct profile *profile, const struct top_chain *chain)
{
    AUTO_FREE char *awaited = chain_spell_awaited(profile, chain);
    AUTO_FREE char *name = chain_spell_name(profile, chain);
    return xasprintf("%s task%s%s%s%s%s", spell_count(chain->shown.now).text,
                     chain->shown.now == 1 ? "" : "s", *awaited ? " awaiting " : "", awaited,
                     *name ? ": " : "", name);
}
