/* `pybpf report`: merges stored profiles and writes them in any format. */
#include "cli/commands.h"
#include "cli/report_incidents.h"
#include "cli/report_rss.h"
#include "formats/value_table.h"
#include "run/caller.h"
#include "run/result.h"
#include "run/source_files.h"
#include "store/load.h"

/* Only pprof can say which recordings it holds. */
static bool check_not_a_source(const struct options *options, const struct stored *stored,
                               struct error *err)
{
    if (options->selection.keep_provenance ||
        !coverage_would_include(&stored->coverage, options->output))
        return true;
    error_set(err, "%s would be read with its own sources from now on, and count them twice",
              options->output);
    return error_remedy(err, "write it to another folder, or as .pb.gz");
}

static bool write_comparison(const struct options *options, const struct stored *stored, FILE *out,
                             struct error *err)
{
    double real_counts = (double)stored->coverage.lowest_rate / stored->coverage.highest_rate;
    AUTO(value_comparison_deinit) struct value_comparison comparison;
    if (!value_comparison_init(&comparison, stored->profile, options->compare_by, real_counts, err))
        return false;
    write_value_table(&comparison, options->table.limit, stream_room(out), out);
    return true;
}

static bool report(const struct options *options, struct error *err)
{
    AUTO(output_destroyp)
    struct output *output = result_open(&options->session.launch, &(struct job_streams){0},
                                        options->output, options->format, err);
    if (!output)
        return false;
    AUTO(stored_deinit) struct stored stored = {0};
    AUTO(source_files_deinit) struct source_files files = {0};
    if (!stored_load(&stored, (const char *const *)options->words, &options->selection, err) ||
        !check_not_a_source(options, &stored, err) ||
        !lens_narrow(&options->lens, &stored.profile, &stored.coverage.lifetimes, err) ||
        (options->source && !source_files_read_stored(&files, stored.profile, err)))
        return false;
    source_files_protect(&files, output);
    stored.coverage.provenance.partial |= lens_drops_samples(&options->lens);
    struct format_options how = {.table = options->table,
                                 .windows = stored.coverage.windows,
                                 .sources = files.texts,
                                 .presence = &stored.coverage.presence,
                                 .provenance = stored.coverage.provenance,
                                 .lifetimes = stored.coverage.lifetimes};
    FILE *out = output_stream(output);
    if (!(options->compare_by ? write_comparison(options, &stored, out, err)
                              : options->format->write(stored.profile, &how, out, err)) ||
        !caller_commit_output(output, err))
        return false;
    if (!output_is_stream(output))
        log_info("wrote %s to %s", options->format->what, options->output);
    if (stored.coverage.has_unshown_incidents && options->format == format_named("text"))
        log_info("there are incidents too, which --incidents lists");
    return true;
}

int report_run(const struct options *options)
{
    struct error err;
    bool ok = options->rss         ? report_rss(options, &err)
              : options->incidents ? report_incidents(options, &err)
                                   : report(options, &err);
    return ok ? STATUS_OK : command_failed(&err);
}
