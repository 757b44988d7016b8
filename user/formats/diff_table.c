/* A comparison as a table, and as JSON. */
#include <math.h>

#include "analysis/compare.h"
#include "base/array.h"
#include "base/json.h"
#include "formats/escape.h"
#include "formats/format.h"

static const char *const side_names[SIDES] = {"before", "after"};

static void put_change(const struct comparison *comparison, const struct change *change, FILE *out)
{
    fprintf(out, "%+7.1f%% %8s %9s %9s %6.1f%% %6.1f%%", 100 * change->growth,
            spell_own_change(comparison, change).text,
            spell_amount(comparison, change, BEFORE).text,
            spell_amount(comparison, change, AFTER).text, 100 * change->shares[BEFORE],
            100 * change->shares[AFTER]);
}

/* Lists the functions whose own time changed, or those that changed only in what they call. */
static void put_section(const struct comparison *comparison, bool own, FILE *out)
{
    bool has_heading = false;
    for (size_t i = 0; i < comparison->significant_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        if (function->own.significant != own)
            continue;
        if (!has_heading)
            fprintf(out, "\n%s\n%8s %8s %9s %9s %7s %7s  %s\n",
                    own ? "In the function itself:" : "Counting what the function calls:", "Change",
                    "Itself", "Before", "After", "%Before", "%After", "Function (filename)");
        has_heading = true;
        put_change(comparison, own ? &function->own : &function->total, out);
        fputs("  ", out);
        put_line(function->label, out);
    }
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

void write_diff_table(const struct comparison *comparison, FILE *out)
{
    for (int side = BEFORE; side < SIDES; side++) {
        AUTO_FREE char *summary = profile_summary(comparison->matched[side]);
        fputs(side == BEFORE ? "Before: " : "After:  ", out);
        put_line(summary, out);
    }
    put_whole(comparison, out);
    put_section(comparison, true, out);
    put_section(comparison, false, out);
    if (!comparison->significant_count)
        fprintf(out, "\nNo function changed by more than sampling noise%s.\n",
                map_length(&comparison->varying) ? " and the spread of the runs" : "");
    else if (comparison->options.by_share)
        fputs("\nChange is in points of share, and Itself in percent of the function's share "
              "before.\n",
              out);
    else
        fputs("\nChange is in percent of all the time before, and Itself of the function's time "
              "before.\n",
              out);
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
        json_put_uint(json, "samples", change->weights[side].count);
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
    json_put_string(&json, "measure", comparison->options.by_share ? "share" : "time");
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
