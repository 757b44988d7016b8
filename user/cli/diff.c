/* `pybpf diff`: compares two sources. */
#include "cli/diff.h"

#include <float.h>
#include <math.h>
#include <strings.h>

#include "analysis/gate.h"
#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/commands.h"
#include "cli/values.h"
#include "formats/diff.h"
#include "profile/names.h"
#include "run/caller.h"
#include "servers/server.h"
#include "store/sides.h"

static const struct diff_format {
    const char *name;
    const char *ending;
    void (*write)(const struct comparison *comparison, FILE *out);
} formats[] = {
    {"text", ".txt", write_diff_table},
    {"json", ".json", write_diff_json},
    {"flamegraph", ".svg", write_diff_flamegraph},
    {"html", ".html", write_diff_html},
};

static const char *format_choice(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index].name : NULL;
}

static bool parse_format(void *field, const char *text, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(text, formats[i].name) == 0) {
            *(const char **)field = formats[i].name;
            return true;
        }
    }
    return value_refuse_choice(&diff_format_value, text, err);
}

static bool parse_percent(void *field, const char *text, struct error *err)
{
    char *end;
    double percent = strtod(text, &end);
    *(double *)field = fmax(percent, DBL_MIN);
    if (end != text && (!*end || text_equal(end, "%")) && isfinite(percent) && percent >= 0)
        return true;
    error_set(err, "'%s' is not a percentage", text);
    return error_remedy(err, "write it like 5 or 2.5");
}

static const char *per_choice(size_t index)
{
    static const char *const names[] = {"run", "second", NULL};
    return names[index];
}

static bool parse_per(void *field, const char *text, struct error *err)
{
    for (size_t i = 0; per_choice(i); i++) {
        if (strcasecmp(text, per_choice(i)) == 0) {
            *(enum compare_per *)field = PER_RUN + i;
            return true;
        }
    }
    return value_refuse_choice(&per_value, text, err);
}

const struct value_kind per_value = {.parse = parse_per, .choice = per_choice};
const struct value_kind diff_format_value = {.parse = parse_format, .choice = format_choice};
const struct value_kind percent_value = {.parse = parse_percent};

static const struct diff_format *choose_format(const struct options *options)
{
    const char *name = options->json ? "json" : options->diff.format;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (name ? text_equal(name, formats[i].name)
                 : text_ends_with(options->output, formats[i].ending))
            return &formats[i];
    return &formats[0];
}

/* By their files' names where those differ. A URL may hold a password. */
static void name_sides(const char *names[SIDES], char *const sources[SIDES])
{
    const char *before = text_base_name(sources[BEFORE]), *after = text_base_name(sources[AFTER]);
    bool usable = *before && *after && !text_equal(before, after) &&
                  !server_is_url(sources[BEFORE]) && !server_is_url(sources[AFTER]);
    names[BEFORE] = usable ? before : "before";
    names[AFTER] = usable ? after : "after";
}

/* Counts that fell may as well have been taken at a lower rate, or for a shorter time. */
static bool check_counts_can_pass(const struct comparison *comparison, struct error *err)
{
    const struct change *whole = &comparison->whole;
    if (comparison->timed || comparison->options.per || !whole->significant || whole->growth > 0)
        return true;
    error_set(err, "the samples fell from %s to %s, but neither side states its rate or its length",
              spell_count(whole->weights[BEFORE].count).text,
              spell_count(whole->weights[AFTER].count).text);
    return error_remedy(err, "add --per run or --rate HZ if both are whole runs at one rate, "
                             "or record with -f pprof");
}

static bool check_all_was_read(const struct sides *sides, struct error *err)
{
    if (!sides->coverage[BEFORE].skipped && !sides->coverage[AFTER].skipped)
        return true;
    error_set(err, "a profile in %s could not be read, so the gate cannot pass",
              sides->coverage[AFTER].skipped ? "AFTER" : "BEFORE");
    return error_remedy(err, "remove it, or record it again");
}

static int apply_gate(const struct comparison *comparison, const struct sides *sides,
                      const struct options *options)
{
    struct error why;
    struct gate_options how = {
        .limit = options->diff.fail_above / 100,
        .has_all_losses = !options->selection.where && !options->diff.before.where,
        .presence = sides_presence_ratio(sides, options),
    };
    enum verdict verdict = gate_judge(comparison, &how, &why);
    if (verdict == VERDICT_PASSED)
        return check_all_was_read(sides, &why) && check_counts_can_pass(comparison, &why)
                   ? STATUS_OK
                   : command_failed(&why);
    log_error(&why);
    return verdict == VERDICT_GREW ? STATUS_EXCEEDED : STATUS_UNSURE;
}

int diff_run(const struct options *options)
{
    struct error err;
    AUTO(output_destroyp) struct output *output = caller_open_output(options->output, &err);
    AUTO(sides_deinit) struct sides sides = {0};
    if (!output || !sides_load(&sides, options, &err))
        return command_failed(&err);

    struct compare_options how = {.per = sides.per, .by_share = options->diff.by_share};
    name_sides(how.names, options->words);
    struct match_input input = sides_for_matching(&sides);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &input, &how);
    choose_format(options)->write(&comparison, output_stream(output));
    if (!caller_commit_output(output, &err))
        return command_failed(&err);
    return options->diff.fail_above ? apply_gate(&comparison, &sides, options) : STATUS_OK;
}
