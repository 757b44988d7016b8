#include "capture/side_hooks.h"

#include <bpf/bpf.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "capture/bpf_options.h"
#include "capture/side_load.h"
#include "sampler.skel.h"

static bool hook(struct side_hooks *hooks, const struct sampler_bpf *skeleton,
                 const char *tracepoint)
{
    int link = bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(skeleton->progs.to_side));
    if (link >= 0)
        array_push(hooks->links, link);
    return link >= 0;
}

/* Hooks run in the order of their attaching. */
bool side_hooks_attach(struct side_hooks *hooks, struct sampler_bpf *skeleton)
{
    if (skeleton->rodata->last_words_limit &&
        !(hook(hooks, skeleton, "signal_deliver") && hook(hooks, skeleton, "sched_process_exit")))
        return false;
    return !sampler_bpf__attach(skeleton) &&
           (!skeleton->rodata->counts_programs || hook(hooks, skeleton, "sched_process_fork"));
}

bool side_hooks_finish(struct side_hooks *hooks, const struct sampler_bpf *skeleton)
{
    if (!hooks->is_pending)
        return true;
    hooks->is_pending = false;
    AUTO_CLOSE int program = side_load_finish();
    return program >= 0 && !bpf_map_update_elem(bpf_map__fd(skeleton->maps.side_program), &(int){0},
                                                &program, BPF_ANY);
}

void side_hooks_deinit(struct side_hooks *hooks)
{
    if (hooks->is_pending)
        side_load_abandon();
    array_each(link, hooks->links)
        close(*link);
    array_free(hooks->links);
    *hooks = (struct side_hooks){0};
}
