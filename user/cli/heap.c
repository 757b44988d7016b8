/* `pybpf heap`: what holds the memory, and what is growing. */
#include "base/array.h"
#include "base/clock.h"
#include "cli/commands.h"
#include "formats/heap_report.h"
#include "heap/tally_profile.h"
#include "run/heap_rounds.h"
#include "run/result.h"

/* Either may stay NULL. */
struct heap_outputs {
    struct output *report, *profile;
};

static void outputs_deinit(struct heap_outputs *outputs)
{
    output_destroy(outputs->report);
    output_destroy(outputs->profile);
}

static bool open_outputs(struct heap_outputs *outputs, const struct options *options,
                         struct error *err)
{
    const struct launch_config *launch = &options->session.launch;
    struct job_streams streams = {0};
    if (options->format) {
        outputs->profile = result_open(launch, &streams, options->output, options->format, err);
        if (!outputs->profile)
            return false;
        if (output_collides_with(outputs->profile, STDOUT_FILENO) || !options->heap_report_path)
            return !options->json || refuse_two_results(err);
    }
    outputs->report = result_open(launch, &streams, options->heap_report_path, NULL, err);
    return outputs->report;
}

static bool put_json(const void *report, FILE *out, UNUSED struct error *err)
{
    write_heap_json(report, out);
    return true;
}

static bool put_text(const void *report, FILE *out, UNUSED struct error *err)
{
    write_heap_text(report, out);
    return true;
}

static bool write_report(struct output *output, const struct options *options,
                         const struct heap_tally *tally, struct error *err)
{
    AUTO(heap_growth_deinit) struct heap_growth growth;
    heap_growth_init(&growth, tally);
    struct heap_report report = {tally, &growth, options->table.limit};
    return result_write(output, options->json ? "json" : "txt",
                        (struct writer){options->json ? put_json : put_text, &report}, err);
}

static bool write_profile(struct output *output, const struct options *options,
                          const struct heap_tally *tally, struct error *err)
{
    AUTO(profile_destroyp) struct profile *profile = heap_tally_profile(tally);
    if (!result_write_profile(output, options->format, profile, &(struct format_options){0}, err))
        return false;
    if (!output_is_stream(output))
        log_info("wrote %s", options->output);
    return true;
}

int heap_run(const struct options *options)
{
    struct error err;
    uint64_t duration = options->session.duration;
    struct heap_config config = {&options->session.targets, options->core,
                                 duration == NEVER ? 0 : duration};
    AUTO(outputs_deinit) struct heap_outputs outputs = {0};
    AUTO(heap_tally_deinit) struct heap_tally tally = {0};
    AUTO_ARRAY struct error *problems = NULL;
    if (!open_outputs(&outputs, options, &err) ||
        !heap_rounds_run(&tally, &config, &problems, &err))
        return command_failed(&err);
    /* One output is written even when the other cannot be. */
    if (outputs.report && !write_report(outputs.report, options, &tally, &err))
        array_push(problems, err);
    if (outputs.profile && !write_profile(outputs.profile, options, &tally, &err))
        array_push(problems, err);
    array_each(problem, problems)
        log_error(problem);
    return problems ? STATUS_FAILED : STATUS_OK;
}
