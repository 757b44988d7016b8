#include "targets/probe.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "targets/name_watch.h"
#include "targets/place.h"
#include "targets/rank_watch.h"
#include "targets/search.h"
#include "targets/targets.h"

/* Just after exec, the loader has yet to map libpython. */
#define FIRST_PROBE_PAUSE (2 * MILLISECOND)
#define PROBES_MID_EXEC 9
#define LONGEST_PROBE_PAUSE SECOND
#define SET_ASIDE_PROBE_PAUSE (50 * MILLISECOND)
/* What is looked for only in case takes no more than this part of a CPU. */
#define REVIEW_SHARE 50
#define SHORTEST_REVIEW_PAUSE (5 * MILLISECOND)

static void announce(pid_t pid, const struct py_runtime *runtime)
{
    struct task_status status;
    if (!log_enabled(LOG_LEVEL_VERBOSE) || !procfs_status(pid, &status))
        return;
    const struct py_version *version = &runtime->version;
    const char *epoch = py_runtime_has_epoch(runtime) ? ", with a code epoch"
                        : py_since(version, 12)
                            ? ", whose code epoch was not found: ticks cost more"
                            : "";
    if (status.inner_tid == pid)
        log_detail("process %d runs Python %s%s", pid, version->text, epoch);
    else
        log_detail("process %d (%d in its own namespace) runs Python %s%s", pid, status.inner_tid,
                   version->text, epoch);
}

void probe_at(struct targets *targets, struct candidate *candidate, uint64_t time)
{
    candidate->probe_due = time;
    targets->probe_due = MIN(targets->probe_due, time);
}

void probe_plan(struct targets *targets, struct candidate *candidate)
{
    bool again = candidate->probes < PROBES_AFTER_EXEC || candidate->has_embedded ||
                 targets->hooks.probing == PROBE_ALWAYS;
    uint64_t pause = MIN(FIRST_PROBE_PAUSE << MIN(candidate->probes, 16), LONGEST_PROBE_PAUSE);
    probe_at(targets, candidate, again ? clock_now() + pause : NEVER);
    candidate->probes++;
}

uint64_t probe_review_pause(uint64_t cost)
{
    return MIN(MAX(REVIEW_SHARE * cost, SHORTEST_REVIEW_PAUSE), LONGEST_PROBE_PAUSE);
}

bool probe_footprint_is_new(struct candidate *candidate)
{
    size_t size = 0;
    AUTO_FREE char *sizes = procfs_read(candidate->pid, "statm", KIB, &size);
    uint64_t before = candidate->footprint;
    candidate->footprint = sizes ? hash_bytes(sizes, size) : 0;
    return !sizes || candidate->footprint != before;
}

/* Polling asks every process on the host each second, and most have done nothing since. */
static bool is_unchanged(const struct targets *targets, struct candidate *candidate)
{
    return targets_poll_host(targets) && !probe_footprint_is_new(candidate) && candidate->probes;
}

static void on_found(struct targets *targets, struct candidate *candidate, struct search *search)
{
    if (search->is_mid_exec && candidate->probes < PROBES_MID_EXEC &&
        targets->hooks.probing != PROBE_ONCE) {
        process_origin_deinit(&search->origin);
        candidate->footprint = 0;
        probe_at(targets, candidate, clock_now() + (FIRST_PROBE_PAUSE << candidate->probes++));
        return;
    }
    candidate->is_selected = place_admits(targets, candidate, &search->origin);
    if (!candidate->is_selected) {
        process_origin_deinit(&search->origin);
        return;
    }
    free(TAKE(candidate->command_line));
    struct process_info info = {
        .image = ++targets->last_image, .runtime = search->runtime, .origin = search->origin};
    rank_watch_begin(targets, candidate, &info);
    name_watch_inherit(targets, candidate->pid, &info.origin);
    name_watch_start(targets, candidate);
    candidate->names.cpu_time = search->cpu_time;
    struct process *process = candidate_admit(targets, candidate, info, NULL);
    if (targets->hooks.found)
        targets->hooks.found(targets->hooks.context, process, clock_now(), false);
    announce(candidate->pid, &search->runtime);
}

static void on_missed(struct targets *targets, struct candidate *candidate,
                      const struct search *search)
{
    int code = search->why.code;
    bool was_skipped = candidate->was_skipped;
    if (!targets->filter && targets->hooks.missed)
        targets->hooks.missed(targets->hooks.context, candidate->parent, search->result,
                              &search->why);
    else if (search->result == PY_ABSENT)
        probe_plan(targets, candidate);
    else if (code != ESRCH && code != ENOENT)
        candidate_skip(targets, candidate, &search->why);
    if (code == ETIMEDOUT) {
        candidate->is_late |= candidate->was_skipped && !was_skipped;
        candidate->footprint = 0;
        probe_at(targets, candidate, clock_now() + SET_ASIDE_PROBE_PAUSE);
    }
}

/* Tallies the time since its last absence, if the search was put off. Otherwise, on a polled host,
 * that time is the owner's to count if Python is found. */
static void read_clocks(struct targets *targets, struct candidate *candidate)
{
    if (!candidate->is_late && targets_poll_host(targets))
        return;
    struct absence last = candidate->absence, now = {clock_now(), process_cpu_time(candidate->pid)};
    if (candidate->is_late) {
        targets->tally.unseen_cpu_time += now.cpu_time - MIN(now.cpu_time, last.cpu_time);
        targets->tally.unseen_time += (now.time - last.time) * procfs_thread_count(candidate->pid);
    }
    candidate->absence = now;
}

static void probe(struct targets *targets, struct candidate *candidate)
{
    if (!candidate->is_selected && targets->filter)
        candidate->is_selected = process_filter_admits(targets->filter, candidate->pid);
    if (!candidate->is_selected)
        return;
    if (is_unchanged(targets, candidate)) {
        probe_plan(targets, candidate);
        return;
    }
    read_clocks(targets, candidate);
    struct search search =
        search_for_python(candidate->pid, &targets->spec->python_version, &targets->binaries);
    if (candidate->is_late && search.why.code != ETIMEDOUT) {
        targets->tally.skipped--;
        candidate->was_skipped = candidate->is_late = false;
    }
    if (search.result == PY_FOUND)
        on_found(targets, candidate, &search);
    else
        on_missed(targets, candidate, &search);
}

void probe_now(struct targets *targets, struct candidate *candidate)
{
    candidate->probe_due = NEVER;
    if (candidate->python)
        return;
    probe(targets, candidate);
    if (!candidate->python)
        candidate_note_absence(targets, candidate);
}

uint64_t targets_probe_due(const struct targets *targets)
{
    return targets->probe_due;
}

void targets_run_probes(struct targets *targets, uint64_t now)
{
    if (now < targets->probe_due)
        return;
    targets->probe_due = NEVER;
    for (size_t i = 0; i < map_length(&targets->candidates); i++) {
        struct candidate *candidate = map_pointer_at(&targets->candidates, i);
        if (candidate->probe_due <= now)
            probe_now(targets, candidate);
        targets->probe_due = MIN(targets->probe_due, candidate->probe_due);
    }
}
