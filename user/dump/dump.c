/* A dump's memory, and the folding of its equal stacks. */
#include "dump/dump.h"

#include "base/array.h"
#include "base/util.h"

const char *dump_keep(struct dump *dump, const char *text)
{
    return text ? profile_string(dump->tables, profile_intern_string(dump->tables, text)) : NULL;
}

void dump_frames_free(struct dump_frame **frames)
{
    array_each(frame, *frames)
        py_locals_free(frame->locals);
    array_free(*frames);
}

void dump_wait_deinit(struct dump_wait *wait)
{
    array_each(descriptor, wait->descriptors)
        array_free(descriptor->peers.named);
    array_free(wait->descriptors);
    array_free(wait->children.named);
}

void dump_task_deinit(struct dump_task *task)
{
    array_each(locals, task->locals)
        py_locals_free(*locals);
    array_free(task->locals);
    array_free(task->awaits.tasks);
    array_free(task->awaited_by);
}

void dump_tasks_deinit(struct dump_tasks *tasks)
{
    array_each(task, tasks->all)
        dump_task_deinit(task);
    array_free(tasks->all);
    array_free(tasks->threadless);
    array_each(circle, tasks->circles)
        array_free(circle->tasks);
    array_free(tasks->circles);
}

void dump_deinit(struct dump *dump)
{
    array_each(process, dump->processes) {
        array_each(thread, process->threads) {
            dump_frames_free(&thread->frames);
            dump_wait_deinit(&thread->wait);
            array_free(thread->tasks);
        }
        array_free(process->threads);
        array_free(process->dead_children);
        dump_tasks_deinit(&process->tasks);
    }
    array_each(chain, dump->chains)
        array_free(chain->frames);
    array_free(dump->chains);
    array_each(deadlock, dump->deadlocks) {
        array_free(deadlock->links);
        array_free(deadlock->behind);
    }
    array_free(dump->deadlocks);
    array_free(dump->processes);
    array_free(dump->problems);
    profile_destroy(dump->tables);
}

struct dump_frame dump_task_frame(const struct dump *dump, const struct dump_task *task,
                                  size_t index)
{
    struct dump_frame frame = dump->chains[task->chain].frames[index];
    if (task->locals)
        frame.locals = task->locals[index];
    return frame;
}

/* Equal texts share an address, so the addresses can stand for them. */
uint32_t dump_identify_stack(struct interner *stacks, const struct dump_frame *frames,
                             const char *caveat)
{
    AUTO_ARRAY uintptr_t *key = NULL;
    array_push(key, (uintptr_t)caveat);
    array_each(frame, frames) {
        array_push(key, (uintptr_t)frame->qualname);
        array_push(key, (uintptr_t)frame->filename);
        array_push(key, frame->line);
    }
    return interner_add(stacks, key, array_length(key) * sizeof(*key));
}

struct dump_group *dump_groups(const struct dump *dump)
{
    AUTO(interner_free) struct interner stacks = {0};
    struct dump_group *groups = NULL;
    array_each(process, dump->processes) {
        for (size_t i = array_length(process->threads); i-- > 0;) {
            const struct dump_thread *thread = &process->threads[i];
            uint32_t id = dump_identify_stack(&stacks, thread->frames, thread->caveat);
            if (id >= array_length(groups))
                array_push(groups, (struct dump_group){0});
            array_push(groups[id].members, (struct dump_member){process, thread, 0});
        }
    }
    return groups;
}

void dump_groups_free(struct dump_group **groups)
{
    array_each(group, *groups)
        array_free(group->members);
    array_free(*groups);
}
