/* Following processes through fork, exec and exit. */
#include "base/alloc.h"
#include "base/clock.h"
#include "proc/procfs.h"
#include "targets/candidate.h"
#include "targets/name_watch.h"
#include "targets/place.h"
#include "targets/probe.h"
#include "targets/rank_watch.h"
#include "targets/targets.h"

#define NON_PYTHON_PROBE_PAUSE (500 * MILLISECOND)

static void inherit_python(struct targets *targets, struct candidate *child,
                           const struct candidate *parent)
{
    const struct process_info *parents = process_info(parent->python);
    struct process_info info = {.image = parents->image, .runtime = parents->runtime};
    process_origin_copy(&info.origin, &parents->origin);
    child->is_selected = place_admits(targets, child, &info.origin);
    rank_watch_fork(targets, child, parent, &info);
    name_watch_start(targets, child);
    candidate_admit(targets, child, info, parent->python);
}

void targets_on_fork(struct targets *targets, pid_t parent_pid, pid_t pid, uint32_t image,
                     uint64_t time)
{
    /* A scan saw the child first, or the exit of the pid's last owner was lost. */
    const struct candidate *known = candidate_find(targets, pid);
    if (known && known->is_root)
        return;
    bool was_known = known;
    targets->tally.seen -= known && known->python;
    targets_on_exit(targets, pid, time);

    struct candidate *parent = candidate_find(targets, parent_pid);
    const struct process *python = parent ? parent->python : NULL;
    bool descends = parent && parent->is_selected && targets->spec->subprocesses;
    struct candidate *child = candidate_add(targets, pid, descends ? parent : NULL);
    if (parent && parent->command_line)
        child->command_line = xstrdup(parent->command_line);
    if (python && image == process_info(python)->image) {
        inherit_python(targets, child, parent);
        /* The scan had it sampled as a Python of its own, which must now be undone. */
        if (child->is_selected)
            targets->hooks.found(targets->hooks.context, child->python, time, !was_known);
        else
            candidate_revise(targets, pid);
    } else if (image || was_known || targets_find(targets, parent_pid)) {
        probe_now(targets, child);
    }
}

void targets_on_exec(struct targets *targets, pid_t pid, uint32_t program, uint64_t time)
{
    struct candidate *candidate = candidate_find(targets, pid);
    if (!candidate)
        return;
    candidate_lose_python(targets, candidate, time);
    candidate->program = targets->filter ? program : 0;
    candidate->was_skipped = candidate->is_late = candidate->has_embedded = false;
    if (targets->filter && !targets->spec->subprocesses)
        candidate->is_selected = false;
    /* Now, since it may be gone by the time that a descendant's stack needs its name. */
    if (targets->name_lineage && candidate->is_selected)
        candidate->command_line = procfs_masked_command_line(pid);
    if (programs_is_non_python(&targets->programs, program)) {
        candidate->probes = PROBES_AFTER_EXEC;
        probe_at(targets, candidate, time + NON_PYTHON_PROBE_PAUSE);
    } else {
        probe_now(targets, candidate);
    }
}

void targets_reprobe(struct targets *targets, pid_t pid, uint64_t time)
{
    bool was_seen = targets_find(targets, pid);
    targets->tally.seen -= was_seen;
    targets_on_exec(targets, pid, 0, time);
    targets->tally.seen += was_seen && !targets_find(targets, pid);
}

void targets_on_exit(struct targets *targets, pid_t pid, uint64_t time)
{
    struct candidate *candidate = candidate_find(targets, pid);
    if (!candidate)
        return;
    candidate_lose_python(targets, candidate, time);
    if (candidate->is_root) {
        targets->roots--;
        targets->last_departure = time;
    }
    map_remove(&targets->candidates, pid);
    candidate_destroy(candidate);
}
