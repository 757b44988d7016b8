/* `pybpf diff`: compares two sources. */
#include "cli/diff.h"

#include <float.h>
#include <math.h>
#include <strings.h>

#include "base/array.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/caller.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "cli/values.h"
#include "profile/compare.h"
#include "fleet/server.h"
#include "formats/flamegraph.h"
#include "formats/viewer.h"
#include "profile/names.h"

static void write_flamegraph(const struct comparison *comparison, FILE *out)
{
    flamegraph_write_diff(comparison->matched[BEFORE], comparison->matched[AFTER], out);
}

static void write_page(const struct comparison *comparison, FILE *out)
{
    viewer_write_comparison(comparison->matched, comparison->options.names,
                            comparison->options.timed, out);
}

static const struct diff_format {
    const char *name;
    const char *ending;
    void (*write)(const struct comparison *comparison, FILE *out);
} formats[] = {
    {"text", ".txt", comparison_write_table},
    {"json", ".json", comparison_write_json},
    {"flamegraph", ".svg", write_flamegraph},
    {"html", ".html", write_page},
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

/* The --before options take the place of their namesakes. The arrays are borrowed. */
static struct selection selection_of(const struct options *options, enum side side)
{
    struct selection selection = options->selection;
    const struct selection *before = &options->diff.before;
    if (side == BEFORE && (before->since || before->until)) {
        selection.since = before->since;
        selection.until = before->until ?: options->selection.since;
    }
    if (side == BEFORE && before->where)
        selection.where = before->where;
    return selection;
}

static bool settle_options(struct options *options, struct error *err)
{
    options->output = options->output ?: "-";
    if (array_length(options->words) != SIDES) {
        error_set(err, "diff compares two sources, and was given %zu",
                  array_length(options->words));
        return error_remedy(err, "merge each side's files with `pybpf report -o` first");
    }
    if (options->json && options->diff.format && !text_equal(options->diff.format, "json"))
        return error_set(err, "--json and -f %s ask for different formats", options->diff.format);
    struct selection before = selection_of(options, BEFORE);
    return selection_check(&options->selection, err) && selection_check(&before, err);
}

struct sides {
    struct profile *profiles[SIDES];
    struct coverage coverage[SIDES];
};

static void sides_deinit(struct sides *sides)
{
    profile_destroy(sides->profiles[BEFORE]);
    profile_destroy(sides->profiles[AFTER]);
}

static bool load_sides(struct sides *sides, const struct options *options, struct error *err)
{
    for (int side = BEFORE; side < SIDES; side++) {
        struct selection selection = selection_of(options, side);
        const char *source = options->words[side];
        sides->profiles[side] = source_load(&source, 1, &selection, &sides->coverage[side], err);
        if (!sides->profiles[side])
            return error_prefix(err, side == BEFORE ? "before" : "after");
    }
    enum profile_mode before = profile_info(sides->profiles[BEFORE])->mode;
    enum profile_mode after = profile_info(sides->profiles[AFTER])->mode;
    if (before == after || !sides->coverage[BEFORE].states_mode ||
        !sides->coverage[AFTER].states_mode)
        return true;
    error_set(err, "%s time cannot be compared with %s time", profile_mode_name(before),
              profile_mode_name(after));
    return error_remedy(err, "record both in the same way");
}

static struct compare_options compare_options_for(const struct sides *sides, bool by_share)
{
    const struct coverage *before = &sides->coverage[BEFORE], *after = &sides->coverage[AFTER];
    struct compare_options options = {.by_share = by_share, .timed = before->timed || after->timed};
    if (before->timed != after->timed)
        log_warning("one side does not state its rate, so 100 Hz is assumed; --rate gives another");
    /* A file is one run of something, and a longer run is a finding. A store's length is not. */
    if (before->continuous && after->continuous) {
        options.recorded[BEFORE] = before->recorded;
        options.recorded[AFTER] = after->recorded;
    }
    return options;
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

static int apply_gate(const struct comparison *comparison, double limit)
{
    const char *label;
    double percent = 100 * comparison_worst_growth(comparison, &label);
    if (!limit || percent <= limit * (1 + FLT_EPSILON))
        return STATUS_OK;
    struct error err;
    error_set(&err, "%s grew by %.1f%s, which is over --fail-above", label, percent,
              comparison->options.by_share ? " points of share" : "% of all the time before");
    log_error(&err);
    return STATUS_EXCEEDED;
}

int diff_run(struct options *options)
{
    struct error err;
    if (!settle_options(options, &err))
        return command_misused(&err);
    AUTO(output_destroyp) struct output *output = caller_open_output(options->output, &err);
    AUTO(sides_deinit) struct sides sides = {0};
    if (!output || !load_sides(&sides, options, &err))
        return command_failed(&err);

    struct compare_options how = compare_options_for(&sides, options->diff.by_share);
    name_sides(how.names, options->words);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, sides.profiles, &how);
    choose_format(options)->write(&comparison, output_stream(output));
    if (!caller_commit_output(output, &err))
        return command_failed(&err);
    return apply_gate(&comparison, options->diff.fail_above);
}
