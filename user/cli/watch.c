/* `pybpf watch`: what its options come to. */
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/commands.h"

#define DEFAULT_STALL (100 * MILLISECOND)
#define DEFAULT_MAX_SIZE (1024 * MIB)
#define LONGEST_LAST (3600 * SECOND)

static bool configure_pages(struct options *options, struct error *err)
{
    struct watch_config *watch = &options->watch;
    if (!watch->last && !watch->directory && !watch->max_size &&
        !options->session.sampling.split_io)
        return true;
    if (!watch->last || !watch->directory || text_equal(watch->directory, "-")) {
        error_set(err, "pages need both --last and a directory");
        return error_remedy(err, "write it like --last 30s -o DIR; incidents themselves go to "
                                 "standard output");
    }
    if (watch->last > LONGEST_LAST) {
        error_set(err, "--last may be at most 1h");
        return error_remedy(err, "keep more with `pybpf record --store`");
    }
    watch->max_size = watch->max_size ?: DEFAULT_MAX_SIZE;
    options->session.sampling.states = true;
    return true;
}

bool configure_watch(struct options *options, struct error *err)
{
    struct session_config *session = &options->session;
    struct sampler_options *sampling = &session->sampling;
    options->watch.json = options->json;
    sampling->stall = sampling->stall ?: DEFAULT_STALL;
    sampling->incidents_only = !options->watch.last;
    sampling->keep_threads = true;
    options->session.shows_incidents = true;
    if (!configure_pages(options, err) || !configure_session(options, err))
        return false;
    sampling->process_frames = false; /* labels tell them apart */
    sampling->minds_unfollowed = sampling->child_programs = false;
    /* Without pages, a launched command may have a use for it. */
    session->takes_requests = options->watch.last || !array_length(session->launch.command);
    return true;
}

int watch_run(const struct options *options)
{
    return watch_targets(&options->session, &options->watch);
}
