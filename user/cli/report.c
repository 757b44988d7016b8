/* `pybpf report`: merges stored profiles and writes them in any format. */
#include "base/array.h"
#include "base/log.h"
#include "base/output.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/selection.h"
#include "fleet/dates.h"
#include "profile/names.h"

static bool settle_options(struct options *options, struct error *err)
{
    options->output = options->output ?: "-";
    options->format = options->format ?: format_for_path(options->output) ?: format_named("text");
    const struct format *format = options->format;
    if (!array_length(options->words)) {
        error_set(err, "there is nothing to report on");
        return error_remedy(err, "name a pprof or folded file, a store or a ClickHouse URL");
    }
    if (format->timeline && !text_equal(format->name, "speedscope")) {
        error_set(err, "%s needs each sample's time, which stored profiles lack", format->name);
        return error_remedy(err, "choose another format, or give this one to `pybpf record`");
    }
    if (format->binary && text_equal(options->output, "-") && isatty(STDOUT_FILENO)) {
        error_set(err, "%s is not fit for a terminal", format->name);
        return error_remedy(err, "name a file with -o");
    }
    options->selection.keep_labels =
        text_equal(format->name, "pprof") || text_equal(format->name, "html");
    return selection_check(&options->selection, err);
}

static void set_title(struct profile *profile, const struct coverage *coverage)
{
    struct profile_info *info = profile_edit_info(profile);
    char first[DATE_TEXT_SIZE], last[DATE_TEXT_SIZE];
    if (!info->start_unix)
        return;
    AUTO_FREE char *title =
        xasprintf("%s window%s from %s to %s", spell_count(coverage->window_count).text,
                  coverage->window_count == 1 ? "" : "s", date_format(info->start_unix, first),
                  date_format(info->start_unix + info->duration, last));
    info->title = profile_intern_string(profile, title);
}

static bool report(const struct options *options, struct error *err)
{
    AUTO(output_destroyp) struct output *output = output_open(options->output, 0666, err);
    if (!output)
        return false;
    struct coverage coverage;
    AUTO(profile_destroyp)
    struct profile *profile =
        source_load((const char *const *)options->words, array_length(options->words),
                    &options->selection, &coverage, err);
    if (!profile)
        return false;
    source_settle_weights(&profile, &coverage);
    set_title(profile, &coverage);
    if (!options->format->write(profile, &(struct format_options){0}, output_stream(output), err) ||
        !output_commit(output, err))
        return false;
    if (!output_is_stream(output))
        log_info("wrote %s to %s", options->format->what, options->output);
    return true;
}

int report_run(struct options *options)
{
    struct error err;
    if (!settle_options(options, &err))
        return command_misused(&err);
    return report(options, &err) ? STATUS_OK : command_failed(&err);
}
