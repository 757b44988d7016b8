/* pybpf gil: who holds the GIL, who waits for it, and which code makes them wait. */
#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/commands.h"
#include "formats/gil_report.h"
#include "run/caller.h"
#include "run/result.h"
#include "run/session.h"

#define SETTLE_INTERVAL (250 * MILLISECOND)

struct study {
    const struct options *options;
    const struct format *format;            /* NULL when no profile is wanted */
    const char *profile_path, *report_path; /* either may be NULL */
    struct output *profile_output, *report_output;
    struct job_streams streams;
    struct profile *profile;
    struct gil_ledger ledger;
    struct session *session;
};

static void study_deinit(struct study *study)
{
    session_destroy(study->session);
    gil_ledger_deinit(&study->ledger);
    profile_destroy(study->profile);
    output_destroy(study->profile_output);
    output_destroy(study->report_output);
}

static bool refuse_two_results(struct error *err)
{
    error_set(err, "--json and -f would both write to standard output");
    return error_remedy(err, "name the profile's file with -o");
}

/* The report goes to standard output, unless the profile does. */
static bool plan_outputs(struct study *study, struct error *err)
{
    const struct options *options = study->options;
    const char *path = options->output ? options->output : "-";
    study->format = options->format ? options->format : format_for_path(path);
    bool path_is_reports =
        options->json ? !options->format && (!study->format || text_ends_with(path, ".json"))
                      : !study->format && text_equal(path, "-");
    if (path_is_reports) {
        study->format = NULL;
        study->report_path = path;
    } else {
        study->format = study->format ? study->format : format_at(0);
        study->profile_path = path;
        study->report_path = text_equal(path, "-") ? NULL : "-";
    }
    if (options->json && !study->report_path)
        return refuse_two_results(err);
    if (options->waiters && !study->format) {
        error_set(err, "--waiters chooses which profile is written, and none is asked for");
        return error_remedy(err, "add -o FILE or -f FORMAT");
    }
    return true;
}

static bool open_profile(struct study *study, struct error *err)
{
    study->profile_output = result_open(&study->options->session.launch, &study->streams,
                                        study->profile_path, study->format, err);
    if (!study->profile_output)
        return false;
    if (output_collides_with(study->profile_output, STDOUT_FILENO)) { /* by any name */
        if (study->options->json)
            return refuse_two_results(err);
        study->report_path = NULL;
    }
    return !study->format->timeline || profile_keep_timeline(study->profile, err);
}

/* The report in words is for people, so a launched command may write beside it. */
static bool open_report(struct study *study, struct error *err)
{
    study->report_output = study->options->json
                               ? result_open(&study->options->session.launch, &study->streams,
                                             study->report_path, NULL, err)
                               : caller_open_output(study->report_path, err);
    return study->report_output;
}

static enum gil_side choose_side(const struct study *study)
{
    if (study->options->waiters)
        return GIL_SIDE_WAITERS;
    return study->format == format_named("chrometrace") ? GIL_SIDE_ALL : GIL_SIDE_HOLDERS;
}

static bool start(struct study *study, struct error *err)
{
    const struct options *options = study->options;
    study->profile = profile_create();
    gil_ledger_init(&study->ledger, study->profile, choose_side(study),
                    SECOND / options->session.sampling.rate);
    if ((study->format && !open_profile(study, err)) ||
        (study->report_path && !open_report(study, err)))
        return false;
    struct sink sink = {&study->ledger, gil_ledger_add_sample, .add_gil_wait = gil_ledger_add_wait};
    study->session =
        session_start(&options->session, study->streams, study->profile, SINKS(sink), err);
    return study->session;
}

/* Ends early, with what there is, when the timeline can no longer be spooled. */
static bool watch(struct study *study, struct error *err)
{
    log_info("watching the GIL, sampling %u times a second; press Ctrl-C to stop",
             study->options->session.sampling.rate);
    enum session_event event;
    do {
        /* Every sample up to this moment is in when session_run returns. */
        uint64_t complete = clock_now();
        event = session_run(study->session, complete + SETTLE_INTERVAL, -1);
        gil_ledger_settle(&study->ledger, complete);
        if (!array_length(study->options->words))
            log_progress("%.1f s", (double)profile_info(study->profile)->duration / SECOND);
    } while (!session_is_over(event) && profile_check_timeline(study->profile, err));
    log_clear_progress();
    return session_is_over(event);
}

static bool put_json(const void *findings, FILE *out, UNUSED struct error *err)
{
    write_gil_json(findings, out);
    return true;
}

static bool put_text(const void *findings, FILE *out, UNUSED struct error *err)
{
    write_gil_text(findings, out);
    return true;
}

static bool write_report(struct study *study, struct error *err)
{
    struct sampler_status status = sampler_status(session_sampler(study->session));
    if (status.gil_waits_lost)
        log_warning("pybpf fell behind, so %" PRIu64 " waits are missing from the counts",
                    status.gil_waits_lost);
    AUTO(gil_findings_deinit) struct gil_findings findings;
    gil_findings_init(&findings, &study->ledger, text_equal(status.name, "bpf"));
    bool json = study->options->json;
    return result_write(study->report_output, json ? "json" : "txt",
                        (struct writer){json ? put_json : put_text, &findings}, err);
}

static bool write_profile(struct study *study, struct error *err)
{
    static const char *const titles[] = {
        [GIL_SIDE_HOLDERS] = "What held the GIL while threads waited",
        [GIL_SIDE_WAITERS] = "Where threads waited for the GIL",
        [GIL_SIDE_ALL] = "Threads and the GIL",
    };
    struct profile_info *info = profile_edit_info(study->profile);
    info->title = profile_intern_string(study->profile, titles[study->ledger.side]);
    info->mode = study->ledger.side == GIL_SIDE_ALL ? PROFILE_WALL : PROFILE_GIL;
    info->extent.kind = session_extent(study->session);
    struct format_options format_options = {
        .name_processes = sampler_status(session_sampler(study->session)).seen > 1,
    };
    if (!result_write_profile(study->profile_output, study->format, study->profile, &format_options,
                              err))
        return false;
    if (!output_is_stream(study->profile_output))
        log_info("wrote %s", study->profile_path);
    return true;
}

/* One output is written even when the other cannot be. */
static int conclude(struct study *study, int status)
{
    struct error err;
    if (!session_stop(study->session, &err))
        return command_failed(&err);
    gil_ledger_settle(&study->ledger, NEVER);
    if (study->report_output && !write_report(study, &err))
        status = command_failed(&err);
    if (study->profile_output && !write_profile(study, &err))
        status = command_failed(&err);
    session_log_summary(study->session);
    return status;
}

int gil_run(const struct options *options)
{
    struct error err;
    AUTO(study_deinit) struct study study = {.options = options};
    if (!plan_outputs(&study, &err))
        return command_misused(&err);
    if (!start(&study, &err))
        return command_failed(&err);
    int status = conclude(&study, watch(&study, &err) ? STATUS_OK : command_failed(&err));
    /* A reader of the output need not wait for a command that runs on. */
    output_destroy(TAKE(study.profile_output));
    output_destroy(TAKE(study.report_output));
    return session_finish(study.session, status);
}
