#include "cpython/task.h"

#include <string.h>

#include "base/array.h"

void py_task_reset(struct py_task *task, enum py_task_kind kind, uint64_t address)
{
    free(task->name);
    array_clear(task->frames);
    array_clear(task->awaits.tasks);
    array_clear(task->awaits.marks);
    *task = (struct py_task){
        .kind = kind,
        .address = address,
        .frames = task->frames,
        .awaits = {.tasks = task->awaits.tasks, .marks = task->awaits.marks},
    };
}

void py_task_deinit(struct py_task *task)
{
    free(task->name);
    array_free(task->frames);
    array_free(task->awaits.tasks);
    array_free(task->awaits.marks);
    *task = (struct py_task){0};
}

const char *py_await_name(enum py_await_kind kind)
{
    static const char *const names[AWAIT_KIND_COUNT] = {
        [AWAIT_TURN] = "turn",           [AWAIT_TIMER] = "timer",
        [AWAIT_LOCK] = "Lock",           [AWAIT_SEMAPHORE] = "Semaphore",
        [AWAIT_CONDITION] = "Condition", [AWAIT_EVENT] = "Event",
        [AWAIT_QUEUE] = "Queue",         [AWAIT_STREAM] = "stream",
        [AWAIT_TASK] = "task",           [AWAIT_GATHER] = "gather",
        [AWAIT_WAIT] = "wait",           [AWAIT_TASK_GROUP] = "TaskGroup",
        [AWAIT_EXECUTOR] = "executor",   [AWAIT_FUTURE] = "future",
    };
    return names[kind];
}

bool task_name_is_default(const char *name, size_t size)
{
    size_t at = strlen(DEFAULT_TASK_PREFIX);
    if (size <= at || memcmp(name, DEFAULT_TASK_PREFIX, at) != 0)
        return !size;
    while (at < size && name[at] >= '0' && name[at] <= '9')
        at++;
    return at == size;
}
