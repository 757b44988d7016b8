#include "run/profiler.h"

#include <time.h>

#include "base/array.h"
#include "base/text.h"
#include "run/caller.h"
#include "run/status.h"

void profiler_deinit(struct profiler *profiler)
{
    session_destroy(profiler->session);
    profile_destroy(profiler->profile);
    output_destroy(profiler->output);
}

/* As py-spy's, STEM-2026-01-31T12:00:00Z.svg, but always in the working directory. */
static char *default_path(const struct session_config *config, const struct format *format)
{
    time_t now = time(NULL);
    struct tm local;
    char stamp[32], zone[8] = "Z";
    strftime(stamp, sizeof(stamp), "%FT%T", localtime_r(&now, &local));
    if (local.tm_gmtoff)
        snprintf(zone, sizeof(zone), "%c%02u:%02u", local.tm_gmtoff < 0 ? '-' : '+',
                 (unsigned)labs(local.tm_gmtoff) / 3600 % 100,
                 (unsigned)labs(local.tm_gmtoff) / 60 % 60);
    if (config->targets.pids)
        return xasprintf("%d-%s%s.%s", config->targets.pids[0], stamp, zone, format->extension);
    const char *stem =
        array_length(config->launch.command) ? text_base_name(config->launch.command[0]) : "all";
    return xasprintf("%s-%s%s.%s", stem, stamp, zone, format->extension);
}

bool profiler_open(struct profiler *profiler, const char *path, const struct format *format,
                   struct error *err)
{
    const struct session_config *config = profiler->config;
    AUTO_FREE char *made_up = path ? NULL : default_path(config, format);
    profiler->output = path ? result_open(&config->launch, &profiler->streams, path, format, err)
                            : caller_open_new(made_up, err);
    return profiler->output && (!format->timeline || profile_keep_timeline(profiler->profile, err));
}

bool profiler_start(struct profiler *profiler, struct sink sink, struct error *err)
{
    profiler->session =
        session_start(profiler->config, profiler->streams, profiler->profile, SINKS(sink), err);
    return profiler->session;
}

bool profiler_fail(struct profiler *profiler, const struct error *err)
{
    profiler->status = command_failed(err);
    return false;
}

bool profiler_advance(struct profiler *profiler, uint64_t deadline)
{
    profiler->event = session_run(profiler->session, deadline, -1);
    return !session_is_over(profiler->event) &&
           profile_check_timeline(profiler->profile, &(struct error){0});
}

bool profiler_stop(struct profiler *profiler)
{
    struct error err;
    log_clear_progress();
    if (!session_stop(profiler->session, &err))
        return profiler_fail(profiler, &err);
    if (!profile_check_timeline(profiler->profile, &err))
        profiler_fail(profiler, &err); /* what it did keep is still written */
    profile_edit_info(profiler->profile)->extent.kind = session_extent(profiler->session);
    return true;
}

bool profiler_write(struct profiler *profiler, const struct format *format,
                    const struct format_options *how)
{
    struct error err;
    return result_write_profile(profiler->output, format, profiler->profile, how, &err) ||
           profiler_fail(profiler, &err);
}

int profiler_finish(struct profiler *profiler)
{
    /* A reader of the output need not wait for a command that runs on. */
    output_destroy(TAKE(profiler->output));
    return session_finish(profiler->session, profiler->status);
}
