#include "sampler/starters.h"

#include "base/alloc.h"
#include "base/array.h"

/* Pids are used again, so a chain of parents could be a circle. */
#define GENERATIONS_MOST 1024

void starters_deinit(struct starters *starters)
{
    map_free_with(&starters->by_pid, free);
}

static struct observation *find(const struct starters *starters, pid_t pid)
{
    return map_get_pointer(&starters->by_pid, pid);
}

void starters_forget(struct starters *starters, pid_t pid)
{
    free(find(starters, pid));
    map_remove(&starters->by_pid, pid);
}

static const struct observation *keep(struct starters *starters, pid_t pid, struct observation seen)
{
    free(find(starters, pid));
    map_put_pointer(&starters->by_pid, pid, xmemdup(&seen, sizeof(seen)));
    return find(starters, pid);
}

/* It has no Python above it, so it stands for itself. */
static struct observation observe_founder(struct starters *starters, pid_t pid)
{
    struct process_info info = {.pid = pid, .lineage = targets_lineage(starters->targets, pid)};
    process_origin_read(&info.origin, pid);
    struct observation seen = recorder_observe_process(starters->recorder, &info);
    process_origin_deinit(&info.origin);
    strings_free(&info.lineage);
    return seen;
}

/* What the children of that process are counted below, when no more is known. */
static struct observation legacy_of(struct starters *starters, pid_t pid)
{
    for (int left = GENERATIONS_MOST;; left--) {
        const struct process *python = targets_find(starters->targets, pid);
        if (python)
            return recorder_observe_process(starters->recorder, process_info(python));
        if (find(starters, pid))
            return *find(starters, pid);
        pid_t parent = targets_parent(starters->targets, pid);
        if (!left || !targets_selects(starters->targets, parent))
            return *keep(starters, pid, observe_founder(starters, pid));
        pid = parent;
    }
}

void starters_on_fork(struct starters *starters, pid_t parent, pid_t pid)
{
    if (starters->recorder->options->child_programs && targets_selects(starters->targets, parent))
        keep(starters, pid, legacy_of(starters, parent));
}

void starters_adopt(struct starters *starters, pid_t pid)
{
    if (!starters->recorder->options->child_programs || find(starters, pid))
        return;
    pid_t parent = targets_parent(starters->targets, pid);
    keep(starters, pid,
         legacy_of(starters, targets_selects(starters->targets, parent) ? parent : pid));
}

void starters_on_snapshot(struct starters *starters, struct process *process,
                          const struct snapshot *snapshot)
{
    struct recorder *recorder = starters->recorder;
    struct observation *starter = find(starters, (pid_t)snapshot->weight);
    if (!starter)
        return;
    struct thread *thread = NULL;
    if (recorder->options->idle) /* where every thread is known, with its clock */
        thread = threads_find(process_threads(process), (pid_t)snapshot->tid);
    else if (recorder_tells_threads_apart(recorder))
        thread = threads_note(process_threads(process), (pid_t)snapshot->tid, snapshot->time);
    if (thread) /* the child keeps what this one look finds */
        thread_hasten_name(thread, snapshot->time);
    struct observation seen = recorder_observe(recorder, process, thread, snapshot);
    if (seen.outcome != OUTCOME_TORN && seen.outcome != OUTCOME_UNREADABLE)
        *starter = seen;
}

void starters_count(struct starters *starters, pid_t pid, const char *name, uint64_t time,
                    uint64_t length)
{
    struct recorder *recorder = starters->recorder;
    const struct observation *starter = find(starters, pid);
    struct observation seen = starter ? *starter : recorder_miss(recorder, CAPTURE_REFUSED);
    /* Most brief children make no tick, and are to take no room in the tables. */
    if (recorder->uncounted + length >= recorder->period)
        seen = recorder_observe_child(recorder, seen, pid, name);
    recorder_count_time(recorder, &seen, time, length);
}

void starters_move(struct starters *starters, struct copier *copier)
{
    for (size_t i = 0; i < map_length(&starters->by_pid); i++)
        recorder_move_observation(starters->recorder, map_pointer_at(&starters->by_pid, i), copier);
}
