/* `pybpf diff`: compares two sources. */
#include "base/text.h"
#include "cli/commands.h"
#include "run/caller.h"

/* By their files' names where those differ. A URL may hold a password. */
static void name_sides(const char *names[SIDES], const char *const locations[SIDES])
{
    const char *before = text_base_name(locations[BEFORE]),
               *after = text_base_name(locations[AFTER]);
    bool usable = *before && *after && !text_equal(before, after) &&
                  !location_is_url(locations[BEFORE]) && !location_is_url(locations[AFTER]);
    names[BEFORE] = usable ? before : "before";
    names[AFTER] = usable ? after : "after";
}

static int apply_gate(const struct comparison *comparison, const struct sides *sides)
{
    struct error why;
    struct gate_options how = sides_for_gate(sides);
    enum verdict verdict = gate_judge(comparison, &how, &why);
    if (verdict == VERDICT_PASSED)
        return sides_can_pass(sides, comparison, &why) ? STATUS_OK : command_failed(&why);
    log_error(&why);
    return verdict == VERDICT_GREW ? STATUS_EXCEEDED : STATUS_UNSURE;
}

int diff_run(const struct options *options)
{
    struct error err;
    const struct sides_config *config = &options->diff.sides;
    AUTO(output_destroyp) struct output *output = caller_open_output(options->output, &err);
    AUTO(sides_deinit) struct sides sides = {.config = config};
    if (!output || !sides_load(&sides, &err))
        return command_failed(&err);

    struct compare_options how = {
        .per = sides.per, .by_share = config->by_share, .table = options->table};
    name_sides(how.names, config->locations);
    struct match_input input = sides_for_matching(&sides);
    AUTO(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &input, &how);
    options->diff.format->write(&comparison, output_stream(output));
    if (!caller_commit_output(output, &err))
        return command_failed(&err);
    return config->fail_above ? apply_gate(&comparison, &sides) : STATUS_OK;
}
