/* A comparison as a table, and as JSON. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/compare.h"
#include "formats/escape.h"
#include "profile/names.h"

static const char *const side_names[SIDES] = {"before", "after"};

static struct number_text spell_amount(const struct comparison *comparison,
                                       const struct change *change, enum side side)
{
    return comparison->options.timed ? spell_seconds(llround(change->times[side]))
                                     : spell_count(change->weights[side].count);
}

static void put_change(const struct comparison *comparison, const struct change *change, FILE *out)
{
    fprintf(out, "%+7.1f%% %9s %9s %6.1f%% %6.1f%%", 100 * change->growth,
            spell_amount(comparison, change, BEFORE).text,
            spell_amount(comparison, change, AFTER).text, 100 * change->shares[BEFORE],
            100 * change->shares[AFTER]);
}

/* Lists the functions whose own time changed, or those that changed only in what they call. */
static void put_section(const struct comparison *comparison, bool own, FILE *out)
{
    bool has_heading = false;
    array_each(function, comparison->functions) {
        if (function->own.significant != own)
            continue;
        if (!has_heading)
            fprintf(out, "\n%s\n%8s %9s %9s %7s %7s  %s\n",
                    own ? "In the function itself:" : "Counting what the function calls:", "Change",
                    "Before", "After", "%Before", "%After", "Function (filename)");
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
            spell_amount(comparison, whole, AFTER).text,
            comparison->options.timed ? "" : " samples");
    if (!comparison->options.by_share)
        fprintf(out, " (%+.1f%%%s)", 100 * whole->growth,
                whole->significant ? "" : ", within noise");
    if (comparison->scale != 1)
        fprintf(out, ", per %s recorded", spell_seconds(comparison->options.recorded[AFTER]).text);
    fputc('\n', out);
}

void comparison_write_table(const struct comparison *comparison, FILE *out)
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
    if (!comparison->functions)
        fputs("\nNo function changed by more than sampling noise.\n", out);
    else if (comparison->options.by_share)
        fputs("\nChange is in points of share.\n", out);
    else
        fputs("\nChange is in percent of all the time before.\n", out);
}

static void put_json_change(const struct comparison *comparison, const char *name,
                            const struct change *change, FILE *out)
{
    fprintf(out, "\"%s\": {", name);
    for (int side = BEFORE; side < SIDES; side++) {
        fprintf(out, "\"%s\": {\"samples\": %" PRIu64 ", \"seconds\": ", side_names[side],
                change->weights[side].count);
        if (comparison->options.timed)
            fprintf(out, "%.6f", change->times[side] / SECOND);
        else
            fputs("null", out);
        fprintf(out, ", \"percent\": %.4f}, ", 100 * change->shares[side]);
    }
    fprintf(out, "\"change\": %.4f, \"significant\": %s}", 100 * change->growth,
            change->significant ? "true" : "false");
}

void comparison_write_json(const struct comparison *comparison, FILE *out)
{
    fprintf(out, "{\n  \"measure\": \"%s\",\n  \"scale\": %.6g,\n  \"compared\": %zu,\n  ",
            comparison->options.by_share ? "share" : "time", comparison->scale,
            comparison->function_count);
    put_json_change(comparison, "all", &comparison->whole, out);
    fputs(",\n  \"functions\": [", out);
    array_each(function, comparison->functions) {
        fprintf(out, "%s\n    {\"function\": ", function == comparison->functions ? "" : ",");
        put_json_string(function->label, out);
        fputs(", ", out);
        put_json_change(comparison, "own", &function->own, out);
        fputs(", ", out);
        put_json_change(comparison, "total", &function->total, out);
        fputc('}', out);
    }
    fputs(comparison->functions ? "\n  ]\n}\n" : "]\n}\n", out);
}
