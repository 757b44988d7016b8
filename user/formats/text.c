/* A table of every function's own and total value, the costliest first. */
#include "formats/text.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/format.h"
#include "profile/names.h"

#define COLUMNS_FOR_AMOUNTS 72
#define LEAST_ROWS 10
/* The empty line, the titles, the note on what was left out, and the shell's prompt. */
#define LINES_AROUND_ROWS 4
#define HIGHLIGHTS 5
#define LEAST_HIGHLIGHT 0.01

static const char *const row_titles[] = {
    [ROWS_FUNCTIONS] = "Function (filename)",
    [ROWS_LINES] = "Function (filename:line)",
    [ROWS_LIBRARIES] = "Library",
    [ROWS_IMPORTS] = "Import",
};

size_t table_row_limit(const struct table_options *options, struct room room, int other_lines)
{
    return options->limit
               ?: room.lines ? (uint32_t)MAX(room.lines - other_lines, LEAST_ROWS)
                             : ALL_ROWS;
}

void put_rows_left_out(size_t count, FILE *out)
{
    if (count)
        fprintf(out, "  and %s more; see --limit\n", spell_count(count).text);
}

static struct number_text spell_weight(const struct unit *unit, struct weight part,
                                       struct weight whole)
{
    return whole.value ? unit->spell(part.value) : spell_count(part.count);
}

/* The titles, when `row` is NULL. */
static void put_row(const struct profile *profile, const struct costs *costs,
                    const struct cost *row, const char *label, struct room room, FILE *out)
{
    const struct unit *unit = profile_unit(profile);
    const char *quantity = profile_has_values(profile) ? unit->quantity : "";
    int used = row ? fprintf(out, "%6.2f%% %6.2f%%", 100 * weight_share(row->own, costs->sum),
                             100 * weight_share(row->total, costs->sum))
                   : fprintf(out, "%7s %7s", "%Own", "%Total");
    bool has_amounts = !room.columns || room.columns >= COLUMNS_FOR_AMOUNTS;
    if (has_amounts && row)
        used += fprintf(out, " %9s %10s", spell_weight(unit, row->own, costs->sum).text,
                        spell_weight(unit, row->total, costs->sum).text);
    else if (has_amounts)
        used += fprintf(out, " %*s%s %*s%s", 9 - (int)strlen(quantity), "Own", quantity,
                        10 - (int)strlen(quantity), "Total", quantity);
    used += fprintf(out, "  ");
    put_fitted_line(label, room.columns ? MAX(room.columns - used, 1) : 0, out);
}

/* Groups come first, and each task's name is one. They leave half of the rows to the code. */
static void put_rows(const struct profile *profile, const struct costs *costs, size_t shown,
                     struct room room, FILE *out)
{
    size_t others = 0, groups_left = shown;
    array_each(row, costs->rows)
        others += !row->is_group;
    if (profile_info(profile)->mode == PROFILE_TASKS)
        groups_left -= MIN(others, shown / 2);
    for (const struct cost *row = costs->rows; shown; row++) {
        if (row->is_group && !groups_left)
            continue;
        put_row(profile, costs, row, row->label, room, out);
        groups_left -= row->is_group;
        shown--;
    }
}

bool write_text(const struct profile *profile, const struct format_options *options, FILE *out,
                UNUSED struct error *err)
{
    AUTO(costs_deinit) struct costs costs;
    costs_init(&costs, profile, &options->table);
    struct room room = stream_room(out);
    int other_lines = LINES_AROUND_ROWS;
    if (profile_info(profile)->title)
        other_lines +=
            put_wrapped(profile_string(profile, profile_info(profile)->title), room.columns, out);
    AUTO_FREE char *summary = profile_summary(profile);
    other_lines += put_wrapped(summary, room.columns, out);
    fputc('\n', out);
    const char *title = profile_is_census(profile) ? "Path" : row_titles[options->table.rows];
    put_row(profile, &costs, NULL, title, room, out);
    size_t count = array_length(costs.rows);
    size_t shown = MIN(count, table_row_limit(&options->table, room, other_lines));
    put_rows(profile, &costs, shown, room, out);
    put_rows_left_out(count - shown, out);
    return true;
}

static void put_highlights(const struct profile *profile, struct table_options options,
                           const char *title, FILE *out)
{
    AUTO(costs_deinit) struct costs costs;
    costs_init(&costs, profile, &options);
    if (!costs.rows)
        return;
    struct room room = stream_room(out);
    fputc('\n', out);
    put_row(profile, &costs, NULL, title, room, out);
    size_t shown = 0;
    array_each(row, costs.rows) {
        struct weight weight = options.order == ORDER_TOTAL ? row->total : row->own;
        if (row->is_group)
            continue;
        if (shown == (options.limit ?: HIGHLIGHTS) ||
            (shown && !options.limit && weight_share(weight, costs.sum) < LEAST_HIGHLIGHT))
            break;
        put_row(profile, &costs, row, row->label, room, out);
        shown++;
    }
}

static bool has_lines(const struct profile *profile)
{
    for (frame_id id = 0; id < profile_frame_count(profile); id++)
        if (profile_frame(profile, id)->line > profile_frame(profile, id)->first_line)
            return true;
    return false;
}

void write_highlights(const struct profile *profile, const struct lens *asked,
                      const struct table_options *options, FILE *out)
{
    struct lens lens = *asked;
    lens.own = false;
    AUTO(profile_destroyp) struct profile *chosen = lens_apply_to_totals(&lens, profile);
    if (!profile_ticks(chosen))
        return;
    AUTO(profile_destroyp)
    struct profile *busy = lens_apply_to_totals(&(struct lens){.skip_idle_threads = true}, chosen);
    const struct profile *all = profile_ticks(busy) ? busy : chosen;
    if (profile_ticks(all) < profile_ticks(chosen))
        fprintf(out, "\nWithout idle threads, which have %.0f%% of the samples:",
                100 - 100.0 * (double)profile_ticks(all) / (double)profile_ticks(chosen));
    lens.own = true;
    lens.skip_idle_threads |= all == busy;
    AUTO(profile_destroyp) struct profile *own = lens_apply_to_totals(&lens, profile);
    struct table_options how = {ROWS_FUNCTIONS, options->order, options->limit,
                                .only_python = true};
    put_highlights(own, how, "Your functions, with libraries they call", out);
    how.rows = ROWS_LINES;
    if (has_lines(own))
        put_highlights(own, how, "Your lines", out);
    how.rows = ROWS_LIBRARIES;
    how.only_python = false;
    put_highlights(all, how, "All code, by library", out);
}
