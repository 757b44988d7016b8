/* A comparison as a table, and as JSON. */
#include <math.h>

#include "analysis/compare.h"
#include "base/array.h"
#include "base/json.h"
#include "formats/format.h"
#include "formats/text.h"

#define COLUMNS_FOR_SHARES 100
#define LINES_PER_SECTION 8

static const char *const side_names[SIDES] = {"before", "after"};

static const struct diff_wording {
    const char *own, *total, *column, *item, *quantity, *whole, *noise;
} of_time = {"In the function itself:",
             "Counting what the function calls:",
             "Function (filename)",
             "function",
             "time",
             "all the time",
             "sampling noise"},
  of_heaps = {"In the objects at the path:",
              "Counting what they hold:",
              "Path",
              "path",
              "size",
              "the whole heap",
              "noise"};

static const struct diff_wording *wording_of(const struct comparison *comparison)
{
    return comparison->is_census ? &of_heaps : &of_time;
}

static bool has_shares(struct room room)
{
    return !room.columns || room.columns >= COLUMNS_FOR_SHARES;
}

static void put_change(const struct comparison *comparison, const struct change *change,
                       const char *label, struct room room, FILE *out)
{
    int used = fprintf(out, "%+7.1f%% %8s %9s %9s", 100 * change->growth,
                       spell_own_change(comparison, change).text,
                       spell_amount(comparison, change, BEFORE).text,
                       spell_amount(comparison, change, AFTER).text);
    if (has_shares(room))
        used += fprintf(out, " %6.1f%% %6.1f%%", 100 * change->shares[BEFORE],
                        100 * change->shares[AFTER]);
    used += fprintf(out, "  ");
    put_fitted_line(label, room.columns ? MAX(room.columns - used, 1) : 0, out);
}

struct changed_row {
    const struct change *change;
    const char *label;
    size_t place;
};

static int by_place(const void *left, const void *right)
{
    return COMPARE(((const struct changed_row *)left)->place,
                   ((const struct changed_row *)right)->place);
}

static int most_grown_first(const void *left, const void *right)
{
    const struct changed_row *a = left, *b = right;
    return COMPARE(b->change->growth, a->change->growth) ?: by_place(a, b);
}

static int largest_first(const void *left, const void *right)
{
    const struct changed_row *a = left, *b = right;
    return COMPARE(fabs(b->change->growth), fabs(a->change->growth)) ?: by_place(a, b);
}

/* An array of the functions whose own time changed, or of those that changed only in what they
 * call. Sorted by total, the first section has only those that the second lacks. */
static struct changed_row *list_section(const struct comparison *comparison, bool own)
{
    bool by_total = comparison->options.table.order == ORDER_TOTAL;
    struct changed_row *rows = NULL;
    for (size_t i = 0; i < comparison->significant_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (own == (by_total ? !function->total.significant : function->own.significant))
            array_push(rows, (struct changed_row){own ? &function->own : &function->total,
                                                  function->label, i});
    }
    if (by_total)
        array_sort(rows, most_grown_first);
    for (size_t i = 0; i < array_length(rows); i++)
        rows[i].place = i;
    return rows;
}

/* A limit keeps the largest changes, also where they are falls and so come last. */
static void put_section(const struct comparison *comparison, bool own, FILE *out)
{
    AUTO_ARRAY struct changed_row *rows = list_section(comparison, own);
    if (!rows)
        return;
    struct room room = stream_room(out), half = {room.columns, room.lines / 2};
    size_t count = array_length(rows);
    size_t shown = MIN(count, table_row_limit(&comparison->options.table, half, LINES_PER_SECTION));
    array_sort(rows, largest_first);
    qsort(rows, shown, sizeof(*rows), by_place);
    const struct diff_wording *words = wording_of(comparison);
    fprintf(out, "\n%s\n%8s %8s %9s %9s%s  %s\n", own ? words->own : words->total, "Change",
            "Itself", "Before", "After", has_shares(room) ? " %Before  %After" : "", words->column);
    for (size_t i = 0; i < shown; i++)
        put_change(comparison, rows[i].change, rows[i].label, room, out);
    put_rows_left_out(count - shown, out);
}

static void put_whole(const struct comparison *comparison, FILE *out)
{
    const struct change *whole = &comparison->whole;
    fprintf(out, "In all: %s -> %s%s", spell_amount(comparison, whole, BEFORE).text,
            spell_amount(comparison, whole, AFTER).text, comparison->has_values ? "" : " samples");
    if (!comparison->options.by_share)
        fprintf(out, " (%+.1f%%%s)", 100 * whole->growth,
                whole->significant ? "" : ", within noise");
    AUTO_FREE char *basis = spell_basis(comparison);
    fprintf(out, "%s%s", *basis ? ", " : "", basis);
    if (whole->deviation > 0)
        fprintf(out, ", which vary by %.1f%%", 100 * whole->deviation);
    fputc('\n', out);
}

static char *spell_footnote(const struct comparison *comparison)
{
    const struct diff_wording *words = wording_of(comparison);
    if (comparison->options.by_share)
        return xasprintf(
            "Change is in points of share, and Itself in percent of the %s's share before.",
            words->item);
    return xasprintf("Change is in percent of %s before, and Itself of the %s's %s before.",
                     words->whole, words->item, words->quantity);
}

void write_diff_table(const struct comparison *comparison, FILE *out)
{
    int columns = stream_room(out).columns;
    for (int side = BEFORE; side < SIDES; side++) {
        AUTO_FREE char *summary = profile_summary(comparison->matched[side]);
        AUTO_FREE char *line = xasprintf("%s %s", side == BEFORE ? "Before:" : "After: ", summary);
        put_wrapped(line, columns, out);
    }
    put_whole(comparison, out);
    bool own_first = comparison->options.table.order != ORDER_TOTAL;
    put_section(comparison, own_first, out);
    put_section(comparison, !own_first, out);
    fputc('\n', out);
    AUTO_FREE char *footnote = spell_footnote(comparison);
    if (comparison->significant_count)
        put_wrapped(footnote, columns, out);
    else
        fprintf(out, "No %s changed by more than %s%s.\n", wording_of(comparison)->item,
                wording_of(comparison)->noise,
                map_length(&comparison->varying) ? " and the spread of the runs" : "");
}

static void put_json_number(struct json *json, const char *key, double value, bool is_known)
{
    if (is_known)
        fprintf(json_value(json, key), "%.6f", value);
    else
        json_put_null(json, key);
}

static void put_json_change(struct json *json, const char *key, const struct comparison *comparison,
                            const struct change *change)
{
    const struct unit *unit = comparison->unit;
    json_begin_object(json, key);
    for (int side = BEFORE; side < SIDES; side++) {
        json_begin_object(json, side_names[side]);
        json_put_uint(json, comparison->is_census ? "count" : "samples",
                      change->weights[side].count);
        put_json_number(json, unit->base, change->amounts[side] / (double)unit->per_base,
                        comparison->has_values);
        fprintf(json_value(json, "percent"), "%.4f", 100 * change->shares[side]);
        json_end(json);
    }
    double itself = comparison_own_change(comparison, change);
    put_json_number(json, "itself", 100 * itself, isfinite(itself));
    put_json_number(json, "deviation", 100 * change->deviation, map_length(&comparison->varying));
    fprintf(json_value(json, "change"), "%.4f", 100 * change->growth);
    json_put_bool(json, "significant", change->significant);
    json_end(json);
}

void write_diff_json(const struct comparison *comparison, FILE *out)
{
    static const char *const bases[] = {
        [PER_NOTHING] = NULL, [PER_RUN] = "run", [PER_SECOND] = "second"};
    struct json json = {.out = out, .line_depth = 1};
    json_begin_object(&json, NULL);
    json_put_string(&json, "measure",
                    comparison->options.by_share ? "share" : wording_of(comparison)->quantity);
    json_put_string(&json, "per", bases[comparison->options.per]);
    fprintf(json_value(&json, "scale"), "%.6g", comparison->scales[BEFORE]);
    json_begin_object(&json, "runs");
    for (int side = BEFORE; side < SIDES; side++)
        json_put_uint(&json, side_names[side], profile_info(comparison->matched[side])->runs);
    json_end(&json);
    json_put_uint(&json, "compared", array_length(comparison->functions));
    put_json_change(&json, "all", comparison, &comparison->whole);
    json.line_depth = 2;
    json_begin_array(&json, "functions");
    for (size_t i = 0; i < comparison->significant_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        json_begin_object(&json, NULL);
        json_put_string(&json, "function", function->label);
        put_json_change(&json, "own", comparison, &function->own);
        put_json_change(&json, "total", comparison, &function->total);
        json_end(&json);
    }
    json_end(&json);
    json_end(&json);
}
