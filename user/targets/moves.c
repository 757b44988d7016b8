#include "targets/moves.h"

#include "base/array.h"
#include "base/clock.h"
#include "proc/procfs.h"
#include "targets/name_watch.h"
#include "targets/place.h"
#include "targets/probe.h"
#include "targets/scan.h"
#include "targets/targets.h"

/* The cgroups that it is in after a move. NULL when they are the same, or it is too late to tell.
 */
static char *read_move(const struct process *process, uint32_t hierarchy, const char *path)
{
    const struct process_info *info = process_info(process);
    char *cgroups = *path ? cgroups_after_move(info->origin.cgroups, hierarchy, path) : NULL;
    return cgroups ?: process_cgroups_if_changed(info->pid, info->origin.cgroups);
}

void targets_on_move(struct targets *targets, pid_t pid, uint32_t hierarchy, const char *path,
                     uint64_t time)
{
    struct candidate *candidate = candidate_find(targets, pid);
    if (!candidate)
        return;
    bool was_selected = candidate->is_selected;
    AUTO_FREE char *cgroups =
        candidate->python ? read_move(candidate->python, hierarchy, path) : NULL;
    if (cgroups) {
        place_change(targets, candidate, cgroups, time);
        name_watch_start(targets, candidate);
    } else if (candidate->python && !procfs_is_alive(pid)) {
        /* Its snapshots are lost, rather than misplaced. */
        candidate_lose_python(targets, candidate, time);
    } else if (was_selected) {
        place_check(targets, candidate);
    } else if (place_binds(targets, candidate)) {
        probe_now(targets, candidate);
    }
    if (!was_selected)
        scan_descendants(targets, candidate);
}

/* A move is often followed by an exec, which may have gone unseen so far. */
void moves_review(struct targets *targets, struct candidate *candidate, uint64_t now)
{
    AUTO_FREE char *cgroups = read_move(candidate->python, 0, "");
    if (cgroups && place_is_same(targets, candidate, cgroups))
        process_note_cgroups(candidate->python, cgroups);
    else if (cgroups)
        targets_reprobe(targets, candidate->pid, now);
}

void moves_review_arrivals(struct targets *targets, uint64_t now)
{
    if (!targets->filter || !process_filter_minds_place(targets->filter) ||
        now < targets->arrivals_due)
        return;
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    AUTO_ARRAY pid_t *pids = process_filter_list(targets->filter);
    scan_pids(targets, pids);
    targets->arrivals_due = now + probe_review_pause(clock_read(CLOCK_THREAD_CPUTIME_ID) - start);
}
