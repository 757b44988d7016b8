#include "dump/running_tasks.h"

#include "base/array.h"
#include "base/text.h"
#include "unwind/task_names.h"

/* How many of the frames are the task's; 0 when its root is not among them. */
static size_t depth_of(const struct dump_frame *frames, uint64_t root)
{
    array_each(frame, frames) {
        if (root && frame->address == root)
            return frame - frames + 1;
    }
    return 0;
}

/* If the thread is still in the step in which a task was seen, nothing has switched since. */
static bool is_in_step(const struct dump *dump, const struct task_sighting *sighting,
                       const struct thread_run *run)
{
    return dump->core || (sighting->step && sighting->step == run->step);
}

static bool is_native(const struct dump_frame *frame)
{
    return frame->module && !frame->address && !text_equal(frame->name, "[changing]");
}

/* A `depth` of 0 gives it all of them. */
static void lend_frames(struct dump *dump, struct dump_task *task, const struct dump_thread *thread,
                        size_t depth)
{
    struct dump_chain chain = {.caveat = thread->caveat};
    array_each(frame, thread->frames) {
        if ((!depth || frame < thread->frames + depth) && !is_native(frame))
            array_push(chain.frames, *frame);
    }
    dump_task_deinit(task);
    task->awaits = (struct dump_await){0};
    task->is_running = true;
    task->labels = thread->labels;
    task->chain = array_length(dump->chains);
    array_push(dump->chains, chain);
}

/* How many of the greenlet's frames are the task's; 0 when its root is not among them. */
static size_t depth_in(const struct task_sighting *greenlet, uint64_t root)
{
    array_each(address, greenlet->frames) {
        if (root && *address == root)
            return address - greenlet->frames + 1;
    }
    return 0;
}

/* While a task runs code in a greenlet of its own, as under SQLAlchemy, its coroutines are in the
 * greenlet that switched there. Gives an array of those, or NULL. */
static struct dump_frame *find_outer_frames(const struct dump *dump, const struct dump_task *tasks,
                                            const struct task_sighting *sightings,
                                            const struct task_sighting *task,
                                            const struct thread_run *run)
{
    struct dump_frame *frames = NULL;
    array_each(other, sightings) {
        bool is_now = is_in_step(dump, task, run) && is_in_step(dump, other, run) &&
                      other->thread_state == task->thread_state;
        size_t depth = is_now && !frames ? depth_in(other, task->root) : 0;
        for (size_t i = 0; i < depth; i++)
            array_push(frames, dump_task_frame(dump, &tasks[other - sightings], i));
    }
    return frames;
}

/* For a task that has just been lent all of its thread's frames. */
static void add_outer_frames(struct dump *dump, const struct dump_frame *outer)
{
    struct dump_chain *chain = &array_last(dump->chains);
    array_each(frame, outer)
        array_push(chain->frames, *frame);
    if (!outer)
        chain->caveat = "its outer frames are in another greenlet";
}

/* A snapshot has only the start of a long name. */
static bool is_copy_of(const char *copy, const char *name)
{
    if (name && text_ends_with(copy, CUT_MARK))
        return strncmp(copy, name, strlen(copy) - strlen(CUT_MARK)) == 0;
    return copy == name;
}

/* The sweep may have seen it suspended, or another at its address, or nothing there. */
static size_t find_or_add(struct dump_process *process, struct task_sighting **sightings,
                          const struct thread_run *run)
{
    struct dump_task *tasks = process->tasks.all;
    size_t i = 0;
    while (i < array_length(tasks) && tasks[i].id != run->task)
        i++;
    if (i == array_length(tasks)) {
        array_push(process->tasks.all, (struct dump_task){.id = run->task, .pid = process->pid});
        array_push(*sightings, (struct task_sighting){.address = run->task});
    }
    struct dump_task *task = &process->tasks.all[i];
    if (!is_copy_of(run->name, task->name)) {
        task->name = run->name;
        task->has_default_name = task_name_is_default(run->name, strlen(run->name));
        (*sightings)[i].mark = 0;
    }
    return i;
}

static void fill_by_snapshot(struct dump *dump, struct dump_process *process,
                             struct task_sighting **sightings, const struct thread_run *run)
{
    size_t index = find_or_add(process, sightings, run);
    struct task_sighting *sighting = &(*sightings)[index];
    array_free(sighting->awaited);
    sighting->thread_state = run->thread->state;
    sighting->lacks_frames = false;
    size_t depth = depth_of(run->thread->frames, run->root);
    AUTO_ARRAY struct dump_frame *outer =
        depth ? NULL : find_outer_frames(dump, process->tasks.all, *sightings, sighting, run);
    lend_frames(dump, &process->tasks.all[index], run->thread, depth);
    if (!depth)
        add_outer_frames(dump, outer);
}

static void fill_by_step(struct dump *dump, struct dump_task *tasks,
                         struct task_sighting *sightings, size_t index,
                         const struct thread_run *run)
{
    struct task_sighting *sighting = &sightings[index];
    if (!run || !run->thread || !is_in_step(dump, sighting, run))
        return;
    size_t depth = depth_of(run->thread->frames, sighting->root);
    bool is_elsewhere = !depth && tasks[index].kind == PY_TASK_ASYNCIO;
    AUTO_ARRAY struct dump_frame *outer =
        is_elsewhere ? find_outer_frames(dump, tasks, sightings, sighting, run) : NULL;
    if (is_elsewhere && !outer)
        return;
    lend_frames(dump, &tasks[index], run->thread, depth);
    if (is_elsewhere)
        add_outer_frames(dump, outer);
    sighting->lacks_frames = false;
}

void running_tasks_fill(struct dump *dump, struct dump_process *process,
                        struct task_sighting **sightings, const struct map *runs)
{
    for (size_t i = 0; i < map_length(runs); i++) {
        const struct thread_run *run = map_pointer_at(runs, i);
        if (run->thread && run->task && !process->tasks.is_refused)
            fill_by_snapshot(dump, process, sightings, run);
    }
    array_each(sighting, *sightings) {
        if (sighting->lacks_frames)
            fill_by_step(dump, process->tasks.all, *sightings, sighting - *sightings,
                         map_get_pointer(runs, sighting->thread_state));
    }
}
