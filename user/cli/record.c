/* `pybpf record`: samples the targets and writes one profile. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "cli/commands.h"
#include "formats/text.h"
#include "run/caller.h"
#include "run/profiler.h"
#include "run/record_store.h"
#include "run/source_files.h"
#include "run/summary.h"

#define PROGRESS_INTERVAL (250 * MILLISECOND)

static void started(uint32_t rate, const char *limit)
{
    log_info("sampling %u times a second%s; press Ctrl-C to stop", rate, limit);
}

static void wrote(const struct output *output, UNUSED const struct format *format,
                  UNUSED const struct sampler_status *status)
{
    if (!output_is_stream(output))
        log_info("wrote %s", output_path(output));
}

static const struct record_wording *wording_of(const struct options *options)
{
    static const struct record_wording own = {.started = started, .wrote = wrote};
    return options->wording ?: &own;
}

static bool start(struct profiler *profiler, const struct options *options, struct error *err)
{
    const struct record_wording *wording = wording_of(options);
    if (!profiler_open(profiler, options->output, options->format, err))
        return false;
    if (options->capture && !options->hide_progress && log_shows_progress())
        profiler->streams.screen = SCREEN_PROGRESS;
    if (wording->prefix && !output_collides_with(profiler->output, STDOUT_FILENO))
        log_redirect_info(stdout, options->capture ? "" : wording->prefix);
    if (!profiler_start(profiler, profile_sink(profiler->profile), err))
        return false;
    char limit[48] = "";
    if (options->session.duration != NEVER)
        snprintf(limit, sizeof(limit), " for %.10g seconds",
                 (double)options->session.duration / SECOND);
    wording->started(options->session.sampling.rate, limit);
    return true;
}

static void show_progress(const struct profiler *profiler)
{
    struct sampler_status status = sampler_status(session_sampler(profiler->session));
    char limit[32] = "";
    if (profiler->config->duration != NEVER)
        snprintf(limit, sizeof(limit), " of %.10g", (double)profiler->config->duration / SECOND);
    log_progress("%.1f%s s, %" PRIu64 " samples, %" PRIu64 " lost, %u process%s",
                 (double)profile_info(profiler->profile)->duration / SECOND, limit, status.kept,
                 losses_lost(&status.losses), status.processes, status.processes == 1 ? "" : "es");
}

static void sample(struct profiler *profiler, struct source_files *sources,
                   const struct options *options)
{
    /* A launched command has the terminal, unless its output is held back. */
    bool shows_progress = !options->hide_progress && (!array_length(options->words) ||
                                                      profiler->streams.screen == SCREEN_PROGRESS);
    size_t totals_with_sources = 0;
    for (bool goes_on = true; goes_on;) {
        goes_on = profiler_advance(profiler, clock_now() + PROGRESS_INTERVAL);
        if (options->source) {
            sampler_flush(session_sampler(profiler->session));
            totals_with_sources =
                source_files_read_live(sources, profiler->profile, totals_with_sources);
        }
        if (shows_progress)
            show_progress(profiler);
    }
    if (wording_of(options)->stopped)
        wording_of(options)->stopped(profiler->event);
}

static void explain_emptiness(const struct sampler_options *sampling,
                              const struct sampler_status *status)
{
    if (!status->targets->seen)
        log_info("no Python process was found");
    else if (sampling->threads)
        log_info("no sample is of a thread that --thread names");
    else if (status->shortfall->left_out[OMITTED_IDLE_LOOP])
        log_info("the event loop was idle, and no task was found; --idle shows the loop itself");
    else if (!sampling->idle && !losses_lost(&status->losses) &&
             !summary_advises_subprocesses(status))
        log_info("no thread ran Python on a CPU; add --idle to see where they wait");
}

/* A profile that cannot be narrowed is written whole, since it cannot be recorded again. */
static struct profile *narrow(struct profiler *profiler, const struct lens *lens)
{
    struct error err;
    struct profile *narrowed = lens_apply(lens, profiler->profile, &err);
    if (!narrowed)
        profiler_fail(profiler, &err);
    return narrowed;
}

/* A file that does not tell threads apart is passed on as one that names none. */
static void unname_incidents(struct profile *profile)
{
    array_each(incident, profile_edit_incidents(profile)->incidents) {
        array_each(thread, incident->threads)
            thread->name = 0;
        if (incident->kind == INCIDENT_DEATH)
            incident->death.sender_name = 0;
    }
}

/* Unless the result is itself on the terminal. */
static void show_highlights(const struct profiler *profiler, const struct options *options)
{
    if (!options->wording && log_shows_progress() && !output_is_stream(profiler->output))
        write_highlights(profiler->profile, &options->lens, &options->table, stderr);
}

static void write_profile(struct profiler *profiler, const struct source_files *sources,
                          const struct options *options)
{
    const struct target_spec *targets = &options->session.targets;
    struct format_options how = {
        .name_processes = targets->subprocesses || array_length(targets->pids) > 1 ||
                          target_spec_is_wide(targets),
        .table = options->table,
        .sources = sources->texts,
    };
    profile_edit_info(profiler->profile)->title =
        profile_intern_string(profiler->profile, session_title(profiler->session));
    if (!options->session.sampling.keep_threads)
        unname_incidents(profiler->profile);
    source_files_protect(sources, profiler->output);
    AUTO(profile_destroyp)
    struct profile *narrowed =
        lens_is_plain(&options->lens) ? NULL : narrow(profiler, &options->lens);
    struct error err;
    if (!result_write_profile(profiler->output, options->format, narrowed ?: profiler->profile,
                              &how, &err)) {
        profiler_fail(profiler, &err);
        return;
    }
    struct sampler_status status = sampler_status(session_sampler(profiler->session));
    wording_of(options)->wrote(profiler->output, options->format, &status);
    if (!status.kept && options->session.duration)
        explain_emptiness(&options->session.sampling, &status);
    else if (narrowed && !profile_ticks(narrowed))
        log_warning("--focus, --ignore or --skip-idle-threads has left no sample");
    session_log_summary(profiler->session);
    show_highlights(profiler, options);
}

int record_run(const struct options *options)
{
    if (options->store.path)
        return record_store_run(&options->session, &options->store);
    struct error err;
    AUTO(source_files_deinit) struct source_files sources = {0};
    sources.caller_groups = options->source ? caller_groups() : NULL; /* who will own the page */
    AUTO(profiler_deinit)
    struct profiler profiler = {&options->session, .profile = profile_create()};
    if (!start(&profiler, options, &err))
        return command_failed(&err);
    sample(&profiler, &sources, options);
    if (profiler_stop(&profiler))
        write_profile(&profiler, &sources, options);
    return profiler_finish(&profiler);
}
