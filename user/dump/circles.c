/* A depth-first search on a stack of its own, since a path may hold every task. */
#include "dump/circles.h"

#include "base/array.h"

#define LEFT SIZE_MAX

struct path_step {
    struct dump_task *task;
    size_t followed; /* how many of its edges */
};

struct circle_search {
    struct dump_task *tasks;
    size_t *depths; /* in step with them: 0 before it is on the path, its place from 1, then LEFT */
    struct path_step *path;
    struct dump_circle *circles;
};

static void enter(struct circle_search *search, struct dump_task *task)
{
    array_push(search->path, (struct path_step){task, 0});
    search->depths[task - search->tasks] = array_length(search->path);
}

/* Takes the path's end off, from that depth on, as though those tasks did not exist. */
static void leave(struct circle_search *search, size_t depth)
{
    while (array_length(search->path) >= depth)
        search->depths[array_pop(search->path).task - search->tasks] = LEFT;
}

/* It starts at the task with the lowest chain, so that equal circles read alike. */
static void close_circle(struct circle_search *search, size_t depth)
{
    const struct path_step *steps = &search->path[depth - 1];
    size_t length = array_length(search->path) - (depth - 1), first = 0;
    for (size_t i = 1; i < length; i++)
        first = steps[i].task->chain < steps[first].task->chain ? i : first;
    struct dump_circle circle = {0};
    for (size_t i = 0; i < length; i++)
        array_push(circle.tasks, steps[(first + i) % length].task);
    array_push(search->circles, circle);
    leave(search, depth);
}

static void advance(struct circle_search *search)
{
    struct path_step *step = &array_last(search->path);
    if (step->followed == array_length(step->task->awaits.tasks)) {
        leave(search, array_length(search->path));
        return;
    }
    struct dump_task *next = step->task->awaits.tasks[step->followed++];
    size_t depth = search->depths[next - search->tasks];
    if (!depth)
        enter(search, next);
    else if (depth != LEFT)
        close_circle(search, depth);
}

struct dump_circle *circles_find(struct dump_task *tasks)
{
    AUTO_FREE size_t *depths = xcalloc(array_length(tasks) + 1, sizeof(*depths));
    struct circle_search search = {tasks, depths, NULL, NULL};
    array_each(task, tasks) {
        if (!depths[task - tasks])
            enter(&search, task);
        while (array_length(search.path))
            advance(&search);
    }
    array_free(search.path);
    return search.circles;
}
