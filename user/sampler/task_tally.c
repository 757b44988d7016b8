#include "sampler/task_tally.h"

#include "base/array.h"
#include "base/hash.h"
#include "proc/copied.h"
#include "unwind/frame_values.h"

/* Stands for the awaiter of a task that has several, and so works for no one request. */
#define SEVERAL UINT64_MAX
#define GENERATIONS_MOST 32

struct tallied_task {
    uint64_t key; /* of its address and its mark: addresses are reused at once */
    uint32_t group;
    bool is_settled;
};

void task_tally_deinit(struct task_tally *tally)
{
    array_free(tally->groups);
    map_free(&tally->indexes);
    array_free(tally->tasks);
    map_free(&tally->awaiters);
}

static uint64_t mix(uint64_t one, uint64_t other)
{
    return hash_bytes((uint64_t[]){one, other}, 2 * sizeof(uint64_t));
}

/* Unlike a thread's, it leaves out where the frames lie: that differs for every task. */
static uint64_t fingerprint(const struct py_task *task, const struct snapshot *snapshot)
{
    const uint64_t facts[] = {
        task->awaits.kind,
        task->is_cut,
        task->thread_state,
        task->name && !task->has_default_name ? hash_bytes(task->name, strlen(task->name)) : 0,
        snapshot->flags,
        frame_values_hash(snapshot),
    };
    uint64_t hash = hash_bytes(facts, sizeof(facts));
    const struct frame_copy *frames = snapshot_frames(snapshot);
    for (size_t i = 0; i < snapshot->frame_count; i++)
        hash = mix(hash + frames[i].identity, (uint64_t)frames[i].position << 32 | frames[i].flags);
    return hash;
}

/* NULL when it is unknown, or of no concern. */
static struct thread *thread_of(struct task_tally *tally, uint64_t state)
{
    if (state == tally->thread_state || !recorder_tells_threads_apart(tally->recorder))
        return tally->thread;
    const struct threads *threads = process_threads(tally->process);
    tally->thread_state = state;
    tally->thread = NULL;
    for (size_t i = 0; state && i < threads_count(threads); i++)
        if (thread_info(threads_at(threads, i))->state == state)
            tally->thread = threads_at(threads, i);
    return tally->thread;
}

static uint32_t add_group(struct task_tally *tally, uint64_t key, struct observation seen)
{
    uint32_t index = array_length(tally->groups);
    array_push(tally->groups, (struct task_group){seen, 0});
    map_put(&tally->indexes, key, index);
    return index;
}

static uint32_t group_of(struct task_tally *tally, const struct py_task *task,
                         const struct snapshot *snapshot)
{
    uint64_t key = fingerprint(task, snapshot);
    const uint64_t *known = map_find(&tally->indexes, key);
    if (known)
        return *known;
    return add_group(tally, key,
                     recorder_observe_task(tally->recorder, tally->process,
                                           thread_of(tally, task->thread_state), task, snapshot));
}

static void note_children(struct task_tally *tally, const struct py_task *task, uint32_t group)
{
    uint64_t index = array_length(tally->tasks);
    array_push(tally->tasks, (struct tallied_task){mix(task->address, task->mark), group, false});
    for (size_t i = 0; i < array_length(task->awaits.tasks); i++) {
        uint64_t child = mix(task->awaits.tasks[i], task->awaits.marks[i]);
        const uint64_t *other = map_find(&tally->awaiters, child);
        map_put(&tally->awaiters, child, other && *other != index ? SEVERAL : index);
    }
}

void task_tally_add(struct task_tally *tally, const struct py_task *task,
                    const struct snapshot *snapshot)
{
    if (task->is_running || !snapshot) /* its thread's samples count it */
        return;
    uint32_t group = group_of(tally, task, snapshot);
    tally->groups[group].tasks++;
    const struct unwind_options *options = &tally->recorder->options->unwind;
    if (options->endpoints || options->labels_from)
        note_children(tally, task, group);
}

void task_tally_add_missed(struct task_tally *tally, enum capture_result why, size_t tasks)
{
    if (tasks)
        array_push(tally->groups, (struct task_group){recorder_miss(tally->recorder, why), tasks});
}

static uint32_t group_below(struct task_tally *tally, uint32_t parent, uint32_t child)
{
    uint64_t key = mix(parent, child);
    const uint64_t *known = map_find(&tally->indexes, key);
    if (known)
        return *known;
    return add_group(tally, key,
                     recorder_inherit_labels(tally->recorder, tally->groups[child].seen,
                                             &tally->groups[parent].seen));
}

/* NULL unless there is just one. */
static struct tallied_task *awaiter_of(const struct task_tally *tally,
                                       const struct tallied_task *task)
{
    const uint64_t *index = map_find(&tally->awaiters, task->key);
    return index && *index != SEVERAL ? &tally->tasks[*index] : NULL;
}

/* Its forebears come first. Tasks may await each other in a circle. */
static void settle(struct task_tally *tally, struct tallied_task *task)
{
    struct tallied_task *line[GENERATIONS_MOST];
    size_t count = 0;
    for (; task && !task->is_settled && count < GENERATIONS_MOST; task = awaiter_of(tally, task)) {
        task->is_settled = true;
        line[count++] = task;
    }
    for (const struct tallied_task *parent = task; count-- > 0; parent = line[count]) {
        if (!parent)
            continue;
        tally->groups[line[count]->group].tasks--;
        line[count]->group = group_below(tally, parent->group, line[count]->group);
        tally->groups[line[count]->group].tasks++;
    }
}

void task_tally_finish(struct task_tally *tally)
{
    array_each(task, tally->tasks)
        settle(tally, task);
}

void task_tally_publish(const struct task_tally *tally, uint64_t time)
{
    AUTO_ARRAY struct task_count *counts = NULL;
    struct task_census census = {.pid = process_info(tally->process)->pid, .time = time};
    array_each(group, tally->groups) {
        const struct observation *seen = &group->seen;
        if (outcome_has_stack(seen->outcome) && group->tasks)
            array_push(counts, (struct task_count){seen->stack, seen->origin, group->tasks});
        else if (seen->outcome != OUTCOME_IGNORED)
            census.unproved += group->tasks;
    }
    census.counts = counts;
    census.length = array_length(counts);
    array_each(sink, tally->recorder->sinks)
        if (sink->add_sweep)
            sink->add_sweep(sink->context, &census);
}
