/* A comparison as a table, and as JSON. */
#include <inttypes.h>
#include <math.h>

#include "analysis/change_names.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "formats/diff.h"
#include "formats/escape.h"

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
        text_put_printable(function->label, out);
        fputc('\n', out);
    }
}

static void put_whole(const struct comparison *comparison, FILE *out)
{
    const struct change *whole = &comparison->whole;
    fprintf(out, "In all: %s -> %s%s", spell_amount(comparison, whole, BEFORE).text,
            spell_amount(comparison, whole, AFTER).text, comparison->timed ? "" : " samples");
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
        text_put_printable(summary, out);
        fputc('\n', out);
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

static void put_json_number(const char *key, double value, bool is_known, FILE *out)
{
    fprintf(out, is_known ? "\"%s\": %.6f, " : "\"%s\": null, ", key, value);
}

static void put_json_change(const struct comparison *comparison, const char *name,
                            const struct change *change, FILE *out)
{
    fprintf(out, "\"%s\": {", name);
    for (int side = BEFORE; side < SIDES; side++) {
        fprintf(out, "\"%s\": {\"samples\": %" PRIu64 ", ", side_names[side],
                change->weights[side].count);
        put_json_number("seconds", change->amounts[side] / SECOND, comparison->timed, out);
        fprintf(out, "\"percent\": %.4f}, ", 100 * change->shares[side]);
    }
    double itself = comparison_own_change(comparison, change);
    put_json_number("itself", 100 * itself, isfinite(itself), out);
    put_json_number("deviation", 100 * change->deviation, map_length(&comparison->varying), out);
    fprintf(out, "\"change\": %.4f, \"significant\": %s}", 100 * change->growth,
            change->significant ? "true" : "false");
}

void write_diff_json(const struct comparison *comparison, FILE *out)
{
    static const char *const bases[] = {
        [PER_NOTHING] = "null", [PER_RUN] = "\"run\"", [PER_SECOND] = "\"second\""};
    fprintf(out, "{\n  \"measure\": \"%s\",\n  \"per\": %s,\n  \"scale\": %.6g,\n",
            comparison->options.by_share ? "share" : "time", bases[comparison->options.per],
            comparison->scales[BEFORE]);
    fprintf(out,
            "  \"runs\": {\"before\": %" PRIu64 ", \"after\": %" PRIu64
            "},\n  \"compared\": %zu,\n  ",
            profile_info(comparison->matched[BEFORE])->runs,
            profile_info(comparison->matched[AFTER])->runs, array_length(comparison->functions));
    put_json_change(comparison, "all", &comparison->whole, out);
    fputs(",\n  \"functions\": [", out);
    for (size_t i = 0; i < comparison->significant_count; i++) {
        const struct compared_function *function = &comparison->functions[i];
        fprintf(out, "%s\n    {\"function\": ", i ? "," : "");
        put_json_string(function->label, out);
        fputs(", ", out);
        put_json_change(comparison, "own", &function->own, out);
        fputs(", ", out);
        put_json_change(comparison, "total", &function->total, out);
        fputc('}', out);
    }
    fputs(comparison->significant_count ? "\n  ]\n}\n" : "]\n}\n", out);
}
