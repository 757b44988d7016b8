#include "targets/scan.h"

#include "base/array.h"
#include "base/clock.h"
#include "proc/procfs.h"
#include "targets/place.h"
#include "targets/probe.h"
#include "targets/search.h"
#include "targets/targets.h"

/* A process may not pass the filter until it has called exec, which it mostly does by this age. */
#define YOUTH SECOND

/* Of one that the last listing lacked. The kernel rounds the time of birth down. */
static void note_birth(struct targets *targets, struct candidate *candidate)
{
    uint64_t now = clock_now(), since_boot = clock_read(CLOCK_BOOTTIME);
    uint64_t age = since_boot - MIN(since_boot, candidate->birth + TASK_STAT_PRECISION / 2);
    candidate->absence.time = MAX(now - MIN(now, age), targets->scanned_at);
    targets->last_birth = candidate->noticed_at = now;
}

static struct candidate *add_existing(struct targets *targets, pid_t pid, struct candidate *parent)
{
    struct candidate *candidate = candidate_add(targets, pid, parent);
    candidate->probes = PROBES_AFTER_EXEC - 1;
    candidate->birth = targets->hooks.probing == PROBE_ALWAYS ? procfs_birth(pid) : 0;
    if (candidate->birth && targets->scanned_at)
        note_birth(targets, candidate);
    else
        candidate_note_absence(targets, candidate);
    if (targets->hooks.watch && !targets->hooks.watch(targets->hooks.context, pid)) {
        struct error why;
        error_set(&why, "process %d: too many processes are being followed", pid);
        candidate_skip(targets, candidate, &why);
    }
    return candidate;
}

/* Whether a scan that comes across it has anything to do. */
static bool is_news(const struct targets *targets, pid_t pid)
{
    const struct candidate *known = candidate_find(targets, pid);
    return (known ? !known->is_selected : procfs_is_alive(pid)) && pid != getpid();
}

static void make_heir(struct targets *targets, struct candidate *candidate)
{
    candidate->is_heir = true;
    if (candidate->python) {
        AUTO_FREE char *cgroups = xstrdup(process_info(candidate->python)->origin.cgroups);
        place_change(targets, candidate, cgroups, clock_now());
    }
    candidate->is_selected = true;
    probe_now(targets, candidate);
}

void scan_descendants(struct targets *targets, struct candidate *parent)
{
    AUTO_ARRAY struct {
        pid_t pid;
        struct candidate *parent;
    } *waiting = NULL;
    while (parent && parent->is_selected && targets->spec->subprocesses) {
        AUTO_ARRAY pid_t *children = procfs_children(parent->pid);
        while (array_length(children))
            array_push(waiting, (__typeof__(*waiting)){array_pop(children), parent});
        for (parent = NULL; !parent && array_length(waiting);) {
            __typeof__(*waiting) child = array_pop(waiting);
            if (!is_news(targets, child.pid))
                continue;
            parent = candidate_find(targets, child.pid)
                         ?: add_existing(targets, child.pid, child.parent);
            make_heir(targets, parent);
        }
    }
}

void scan_pids(struct targets *targets, const pid_t *pids)
{
    array_each(pid, pids) {
        if (!is_news(targets, *pid))
            continue;
        struct candidate *candidate =
            candidate_find(targets, *pid) ?: add_existing(targets, *pid, NULL);
        probe_now(targets, candidate);
        scan_descendants(targets, candidate);
    }
}

/* A process can also come to pass the filter by changing its title. */
void targets_scan(struct targets *targets)
{
    size_t known = targets->spec->subprocesses ? map_length(&targets->candidates) : 0;
    for (size_t i = 0; i < known; i++) {
        place_check(targets, map_pointer_at(&targets->candidates, i));
        scan_descendants(targets, map_pointer_at(&targets->candidates, i));
    }
    if (!targets->filter)
        return;
    uint64_t now = clock_now();
    AUTO_ARRAY pid_t *pids = procfs_processes();
    scan_pids(targets, pids);
    targets->scanned_at = now;
}

void targets_scan_young(struct targets *targets, uint64_t now)
{
    pid_t last_pid = procfs_last_pid();
    if (last_pid && last_pid == targets->last_pid && now > targets->last_birth + YOUTH)
        return;
    targets->last_pid = last_pid;
    AUTO_ARRAY pid_t *pids = procfs_processes();
    size_t young = 0;
    array_each(pid, pids) {
        const struct candidate *known = candidate_find(targets, *pid);
        if (!known || (known->noticed_at && now < known->noticed_at + YOUTH))
            pids[young++] = *pid;
    }
    array_resize(pids, young);
    scan_pids(targets, pids);
    targets->scanned_at = now;
}

static struct candidate *add_root(struct targets *targets, pid_t pid)
{
    struct candidate *root = candidate_find(targets, pid) ?: add_existing(targets, pid, NULL);
    targets->roots += !root->is_root;
    root->is_root = root->is_selected = true;
    return root;
}

static void add_named(struct targets *targets, pid_t named)
{
    struct error why;
    pid_t pid = search_for_process(named, &why);
    if (!pid && targets->hooks.missed)
        targets->hooks.missed(targets->hooks.context, 0, PY_UNREADABLE, &why);
    if (!pid)
        return;
    bool is_new = !candidate_find(targets, pid);
    struct candidate *root = add_root(targets, pid);
    if (is_new) {
        probe_now(targets, root);
        scan_descendants(targets, root);
    }
}

void targets_attach(struct targets *targets, const struct target_hooks *hooks)
{
    targets->hooks = *hooks;
    AUTO(map_free) struct map named = {0};
    array_each(pid, targets->spec->pids) {
        if (!map_find(&named, *pid))
            add_named(targets, *pid);
        map_put(&named, *pid, true);
    }
    if (targets->spec->launched) {
        struct candidate *root = add_root(targets, targets->spec->launched);
        root->probes = 0;
        if (hooks->probing == PROBE_ALWAYS)
            probe_plan(targets, root);
    }
    if (targets->filter)
        targets_scan(targets);
}
