/* The link named py-spy: all that it changes. */
#include <inttypes.h>

#include "base/clock.h"
#include "cli/commands.h"

static void started(uint32_t rate, const char *limit)
{
    log_info("Sampling process %u times a second%s. Press Control-C to exit.", rate, limit);
}

static void stopped(enum session_event event)
{
    if (event == SESSION_ENDED || event == SESSION_INTERRUPTED)
        log_info("Stopped sampling because %s",
                 event == SESSION_ENDED ? "process exited" : "Control-C pressed");
}

static void wrote(const struct output *output, const struct format *format,
                  const struct sampler_status *status)
{
    log_info("Wrote %s to '%s'. Samples: %" PRIu64 " Errors: %" PRIu64, format->what,
             output_path(output), status->kept, losses_lost(&status->losses));
    if (format->hint)
        log_info("%s", format->hint);
}

static const char *const own_options[] = {
    "pid",    "subprocesses", "output",  "format",       "duration", "rate",
    "gil",    "idle",         "threads", "function",     "nolineno", "full-filenames",
    "native", "nonblocking",  "capture", "hideprogress", "delay",    "help",
    NULL,
};

const struct options py_spy_defaults = {
    .program = "py-spy",
    .version = "py-spy 0.4.2 (pybpf " PYBPF_VERSION ")",
    .abbreviable = (const char *const[]){"record", "top", "dump", "completions", NULL},
    .late_options = own_options,
    .mixes_targets = true,
    .ignores_ending = true,
    .terse_dump = true,
    .top.hides_rss = true,
    .wording = &(const struct record_wording){"py-spy> ", started, stopped, wrote},
    .session.sampling.unwind = {.verbatim_files = true, .bare_names = true, .keep_importlib = true},
    .session.sampling.python_only = true,
    .session.sampling.ignores_deaths = true,
    .session.duration = NEVER,
    .session.kill = true,
    .session.ignores_command_status = true,
};
