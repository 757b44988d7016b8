#include "targets/targets.h"

#include "base/array.h"
#include "base/clock.h"
#include "proc/procfs.h"
#include "targets/candidate.h"
#include "targets/search.h"

#define PATIENCE_WITH_NAMED (60 * MILLISECOND)
/* How long a descendant that outlives every root has to turn into Python. */
#define ORPHAN_GRACE (250 * MILLISECOND)

struct targets *targets_create(const struct target_spec *spec, bool name_lineage, struct error *err)
{
    struct targets targets = {.spec = spec, .name_lineage = name_lineage, .probe_due = NEVER};
    if (!procfs_check(err) ||
        (target_spec_is_wide(spec) && !(targets.filter = process_filter_create(spec, err))))
        return NULL;
    return xmemdup(&targets, sizeof(targets));
}

void targets_destroy(struct targets *targets)
{
    if (!targets)
        return;
    map_free_with(&targets->candidates, candidate_destroy);
    map_free(&targets->pythons);
    process_filter_destroy(targets->filter);
    programs_deinit(&targets->programs);
    binary_cache_destroy(targets->binaries);
    free(targets->tally.title);
    free(targets);
}

const struct target_spec *targets_spec(const struct targets *targets)
{
    return targets->spec;
}

static bool check_named(struct targets *targets, pid_t named, struct error *err)
{
    const struct target_spec *spec = targets->spec;
    pid_t pid = search_for_process(named, err);
    for (uint64_t end = clock_now() + PATIENCE_WITH_NAMED; pid;) {
        struct search search = search_for_python(pid, &spec->python_version, &targets->binaries);
        process_origin_deinit(&search.origin);
        *err = search.why;
        if (search.result == PY_FOUND || err->code == ETIMEDOUT)
            return true;
        if (search.result != PY_ABSENT || spec->subprocesses || clock_now() >= end)
            return search.result == PY_ABSENT && spec->subprocesses;
        clock_sleep(PATIENCE_WITH_NAMED / 4);
    }
    return false;
}

bool targets_check(struct targets *targets, struct error *err)
{
    array_each(pid, targets->spec->pids)
        if (!check_named(targets, *pid, err))
            return false;
    return true;
}

size_t targets_count(const struct targets *targets)
{
    return map_length(&targets->pythons);
}

struct process *targets_at(const struct targets *targets, size_t index)
{
    return map_pointer_at(&targets->pythons, index);
}

struct process *targets_find(const struct targets *targets, pid_t pid)
{
    return map_get_pointer(&targets->pythons, pid);
}

pid_t *targets_pids(const struct targets *targets)
{
    pid_t *pids = NULL;
    for (size_t i = 0; i < map_length(&targets->candidates); i++)
        array_push(pids, (pid_t)targets->candidates.entries[i].key);
    return pids;
}

bool targets_selects(const struct targets *targets, pid_t pid)
{
    const struct candidate *candidate = candidate_find(targets, pid);
    return candidate && candidate->is_selected;
}

pid_t targets_parent(const struct targets *targets, pid_t pid)
{
    const struct candidate *candidate = candidate_find(targets, pid);
    return candidate && !candidate->is_root ? candidate->parent : 0;
}

char **targets_lineage(const struct targets *targets, pid_t pid)
{
    struct candidate *candidate = candidate_find(targets, pid);
    return candidate ? candidate_lineage(targets, candidate) : NULL;
}

bool targets_is_alive(const struct targets *targets, pid_t pid)
{
    const struct candidate *candidate = candidate_find(targets, pid);
    return candidate && procfs_is_alive(pid) && procfs_birth(pid) == candidate->birth;
}

struct absence targets_last_absence(const struct targets *targets, pid_t pid)
{
    return candidate_find(targets, pid)->absence;
}

struct process *targets_find_departed(const struct targets *targets, pid_t pid)
{
    const struct candidate *candidate = candidate_find(targets, pid);
    return candidate && !candidate->is_selected ? candidate->python : NULL;
}

void targets_on_overflow(struct targets *targets, uint32_t count)
{
    targets->tally.skipped += count;
    if (count)
        error_set(&targets->tally.refusal, "too many processes are being followed");
}

void targets_be_frugal(struct targets *targets)
{
    targets->is_frugal = true;
}

bool targets_have_ended(const struct targets *targets, uint64_t now)
{
    if (targets->filter || targets->roots || targets_count(targets))
        return false;
    return !map_length(&targets->candidates) || now > targets->last_departure + ORPHAN_GRACE;
}

const struct targets_tally *targets_tally(const struct targets *targets)
{
    return &targets->tally;
}

bool targets_explain_skips(const struct targets *targets, struct error *why)
{
    uint32_t count = targets->tally.skipped;
    *why = targets->tally.refusal;
    if (count == 1)
        error_prefix(why, "skipped 1 process");
    else if (count)
        error_prefix(why, "skipped %u processes, such as", count);
    return count;
}
