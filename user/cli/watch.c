/* `pybpf watch`: what its options come to. */
#include "base/clock.h"
#include "cli/commands.h"

#define DEFAULT_STALL (100 * MILLISECOND)

bool configure_watch(struct options *options, struct error *err)
{
    struct sampler_options *sampling = &options->session.sampling;
    options->watch.json = options->json;
    sampling->stall = sampling->stall ?: DEFAULT_STALL;
    sampling->incidents_only = !options->watch.last;
    sampling->keep_threads = true;
    if (!configure_session(options, err))
        return false;
    sampling->process_frames = false; /* labels tell them apart */
    sampling->minds_unfollowed = sampling->child_programs = false;
    return true;
}

int watch_run(const struct options *options)
{
    return watch_targets(&options->session, &options->watch);
}
