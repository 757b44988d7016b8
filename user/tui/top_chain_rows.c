#include "tui/top_chain_rows.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

/* An older count is said to be so. */
#define FRESH (2 * SECOND)

static char level_of(uint64_t count, uint64_t height)
{
    uint64_t top = strlen(TREND_LEVELS) - 1;
    return TREND_LEVELS[count ? (count * top + height - 1) / height : 0];
}

/* It starts from no tasks, so that a wavering count does not look like a growing one. */
static char *spell_trend(const struct top_trend *trend, size_t steps)
{
    uint32_t height = top_trend_height(trend);
    char *levels = xcalloc(steps + 2, 1);
    for (size_t i = 0; i < steps; i++)
        levels[i] = level_of(trend->past[steps - 1 - i], height);
    levels[steps] = level_of(trend->now, height);
    return levels;
}

static char *spell_awaited(const struct profile *profile, stack_id stack)
{
    if (!stack_is_of_task(profile, stack))
        return xstrdup("");
    const char *kind =
        profile_string(profile, top_wait_of(profile, stack)->name) + strlen(AWAIT_PREFIX);
    return xasprintf("%.*s", (int)strcspn(kind, "]"), kind);
}

static char *spell_name(const struct profile *profile, const struct top_chain *chain)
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

static const struct frame *place_of(const struct top_stats *stats, stack_id stack)
{
    struct stack code = top_code_of(stats->profile, stack);
    const struct frame *place = profile_frame(stats->profile, 0);
    for (size_t i = 0; i < code.depth; i++) {
        const struct frame *frame = profile_frame(stats->profile, code.frames[i]);
        if (!i || rank_as_place(stats, frame) >= rank_as_place(stats, place))
            place = frame;
    }
    return place;
}

static struct top_row chain_row(struct top_table *table, const struct top_stats *stats,
                                const struct top_chain *chain)
{
    const struct frame *place = place_of(stats, chain->stack);
    const struct top_trend *trend = &chain->shown;
    struct top_row row = {
        .key = chain->key,
        .kind = place->kind,
        .state = trend->now ? THREAD_RUNNING : THREAD_WAITING, /* dims a drained one */
    };
    row.cells[CHAIN_TASKS].number = trend->now;
    row.cells[CHAIN_CHANGE].number = (double)top_chain_change(&stats->chains, chain);
    row.cells[CHAIN_PEAK].number = trend->peak;
    row.cells[CHAIN_TREND].text =
        top_table_keep(table, spell_trend(trend, stats->chains.shown_steps));
    row.cells[CHAIN_AWAITS].text =
        top_table_keep(table, spell_awaited(stats->profile, chain->stack));
    row.cells[CHAIN_NAME].text = top_table_keep(table, spell_name(stats->profile, chain));
    row.cells[CHAIN_PLACE].text = top_table_keep(table, frame_label(stats->profile, place));
    return row;
}

static unsigned whole_seconds(uint64_t time)
{
    return (unsigned)((time + SECOND / 2) / SECOND);
}

static char *summarize(const struct top_chains *chains)
{
    AUTO_FREE char *age = xasprintf(", counted %us ago", whole_seconds(chains->age));
    return xasprintf("%s suspended task%s%s; Change and Trend cover %us",
                     spell_count(chains->tasks).text, chains->tasks == 1 ? "" : "s",
                     chains->age > FRESH ? age : "", whole_seconds(chains->span));
}

void top_add_chains(struct top_table *table, struct top_stats *stats)
{
    const struct top_chains *chains = &stats->chains;
    own_code_update(&stats->own, stats->profile);
    array_each(chain, chains->items)
        if (chain->shown.peak)
            array_push(table->rows, chain_row(table, stats, chain));
    if (chains->shown_steps)
        table->summary = top_table_keep(table, summarize(chains));
    if (!stats->has_tasks)
        table->advice = "Start top with --tasks to see where asyncio tasks wait, and how many.";
    else if (!table->rows)
        table->advice = chains->shown_steps ? "No asyncio task is suspended."
                                            : "No asyncio tasks have been counted yet.";
}

const char *top_describe_chain(struct top_table *table, const struct profile *profile,
                               const struct top_chain *chain)
{
    if (!chain)
        return "No task waits here any more";
    AUTO_FREE char *awaited = spell_awaited(profile, chain->stack);
    AUTO_FREE char *name = spell_name(profile, chain);
    return top_table_keep(table,
                          xasprintf("%s task%s%s%s%s%s", spell_count(chain->shown.now).text,
                                    chain->shown.now == 1 ? "" : "s", *awaited ? " awaiting " : "",
                                    awaited, *name ? ": " : "", name));
}
