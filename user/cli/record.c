/* pybpf record: samples the targets and writes one profile. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "run/caller.h"
#include "run/record_store.h"
#include "run/result.h"
#include "run/session.h"
#include "run/source_files.h"

#define PROGRESS_INTERVAL (250 * MILLISECOND)

struct recording {
    const struct options *options;
    const struct format *format;
    struct output *output;
    struct job_streams streams;
    struct profile *profile;
    struct session *session;
    struct source_files sources;
    size_t totals_with_sources;
};

static void recording_deinit(struct recording *recording)
{
    session_destroy(recording->session);
    profile_destroy(recording->profile);
    output_destroy(recording->output);
    source_files_deinit(&recording->sources);
}

/* As py-spy's, STEM-2026-01-31T12:00:00Z.svg, but always in the working directory. */
static char *default_path(const struct options *options, const struct format *format)
{
    time_t now = time(NULL);
    struct tm local;
    char stamp[32], zone[8] = "Z";
    strftime(stamp, sizeof(stamp), "%FT%T", localtime_r(&now, &local));
    if (local.tm_gmtoff)
        snprintf(zone, sizeof(zone), "%c%02u:%02u", local.tm_gmtoff < 0 ? '-' : '+',
                 (unsigned)labs(local.tm_gmtoff) / 3600 % 100,
                 (unsigned)labs(local.tm_gmtoff) / 60 % 60);
    if (options->session.targets.pids)
        return xasprintf("%d-%s%s.%s", options->session.targets.pids[0], stamp, zone,
                         format->extension);
    const char *stem = array_length(options->words) ? text_base_name(options->words[0]) : "all";
    return xasprintf("%s-%s%s.%s", stem, stamp, zone, format->extension);
}

static struct output *open_output(struct recording *recording, struct error *err)
{
    const struct options *options = recording->options;
    const struct format *format = options->format;
    if (options->output)
        return result_open(&options->session.launch, &recording->streams, options->output, format,
                           err);
    AUTO_FREE char *path = default_path(options, format);
    return caller_open_new(path, err);
}

/* A launched command has the terminal, unless its output is held back. */
static bool shows_progress(const struct recording *recording)
{
    const struct options *options = recording->options;
    return !options->hide_progress &&
           (!array_length(options->words) || recording->streams.screen == SCREEN_PROGRESS);
}

static void share_streams(const struct options *options, struct job_streams *streams,
                          const struct output *output)
{
    if (options->capture && !options->hide_progress && log_shows_progress())
        streams->screen = SCREEN_PROGRESS;
    if (options->as_py_spy && !output_collides_with(output, STDOUT_FILENO))
        log_redirect_info(stdout, options->capture ? "" : "py-spy> ");
}

static bool start(struct recording *recording, struct error *err)
{
    const struct options *options = recording->options;
    recording->format = options->format;
    recording->profile = profile_create();
    recording->output = open_output(recording, err);
    if (!recording->output ||
        (recording->format->timeline && !profile_keep_timeline(recording->profile, err)))
        return false;
    share_streams(options, &recording->streams, recording->output);
    if (options->source)
        source_files_limit_to_caller(&recording->sources);
    recording->session = session_start(&options->session, recording->streams, recording->profile,
                                       SINKS(profile_sink(recording->profile)), err);
    return recording->session;
}

static void announce(const struct options *options)
{
    char limit[48] = "";
    if (options->session.duration != NEVER)
        snprintf(limit, sizeof(limit), " for %.10g seconds",
                 (double)options->session.duration / SECOND);
    if (options->as_py_spy)
        log_info("Sampling process %u times a second%s. Press Control-C to exit.",
                 options->session.sampling.rate, limit);
    else
        log_info("sampling %u times a second%s; press Ctrl-C to stop",
                 options->session.sampling.rate, limit);
}

static void show_progress(const struct recording *recording)
{
    const struct options *options = recording->options;
    struct sampler_status status = sampler_status(session_sampler(recording->session));
    char limit[32] = "";
    if (options->session.duration != NEVER)
        snprintf(limit, sizeof(limit), " of %.10g", (double)options->session.duration / SECOND);
    log_progress("%.1f%s s, %" PRIu64 " samples, %" PRIu64 " lost, %u process%s",
                 (double)profile_info(recording->profile)->duration / SECOND, limit, status.kept,
                 losses_lost(&status.losses), status.processes, status.processes == 1 ? "" : "es");
}

/* Ends early, with what there is, when the timeline can no longer be spooled. */
static bool sample(struct recording *recording, struct error *err)
{
    const struct options *options = recording->options;
    enum session_event event;
    do {
        event = session_run(recording->session, clock_now() + PROGRESS_INTERVAL, -1);
        if (options->source)
            recording->totals_with_sources = source_files_read_live(
                &recording->sources, recording->profile, recording->totals_with_sources);
        if (shows_progress(recording))
            show_progress(recording);
    } while (!session_is_over(event) && profile_check_timeline(recording->profile, err));
    log_clear_progress();
    if (options->as_py_spy && (event == SESSION_ENDED || event == SESSION_INTERRUPTED))
        log_info("Stopped sampling because %s",
                 event == SESSION_ENDED ? "process exited" : "Control-C pressed");
    return session_is_over(event);
}

static void report_written(const struct recording *recording)
{
    const struct options *options = recording->options;
    struct sampler_status status = sampler_status(session_sampler(recording->session));
    if (options->as_py_spy)
        log_info("Wrote %s to '%s'. Samples: %" PRIu64 " Errors: %" PRIu64, recording->format->what,
                 output_path(recording->output), status.kept, losses_lost(&status.losses));
    else if (!output_is_stream(recording->output))
        log_info("wrote %s", output_path(recording->output));
    if (options->as_py_spy && recording->format->hint)
        log_info("%s", recording->format->hint);
    if (status.kept || !options->session.duration)
        return;
    if (!status.seen)
        log_info("no Python process was found");
    else if (options->session.sampling.threads)
        log_info("no sample is of a thread that --thread names");
    else if (!options->session.sampling.idle)
        log_info("no thread ran Python on a CPU; add --idle to see where they wait");
}

static bool write_profile(struct recording *recording, struct error *err)
{
    const struct target_spec *targets = &recording->options->session.targets;
    struct format_options format_options = {
        .name_processes = targets->subprocesses || array_length(targets->pids) > 1 ||
                          target_spec_is_wide(targets),
        .sources = recording->sources.texts,
    };
    profile_edit_info(recording->profile)->extent.kind = session_extent(recording->session);
    profile_edit_info(recording->profile)->title =
        profile_intern_string(recording->profile, session_title(recording->session));
    source_files_protect(&recording->sources, recording->output);
    if (!result_write_profile(recording->output, recording->format, recording->profile,
                              &format_options, err))
        return false;
    report_written(recording);
    return true;
}

int record_run(const struct options *options)
{
    struct error err;
    if (options->store.path)
        return record_store_run(&options->session, &options->store);
    AUTO(recording_deinit) struct recording recording = {.options = options};
    if (!start(&recording, &err))
        return command_failed(&err);
    announce(options);

    int status = sample(&recording, &err) ? STATUS_OK : command_failed(&err);
    if (session_stop(recording.session, &err) && write_profile(&recording, &err))
        session_log_summary(recording.session);
    else
        status = command_failed(&err);
    /* A reader of the output need not wait for a command that runs on. */
    output_destroy(TAKE(recording.output));
    return session_finish(recording.session, status);
}
