#include "dump/task_links.h"

#include "base/array.h"
#include "dump/circles.h"

#define RESWEEPS_MOST 8

struct task_sighting sighting_of(const struct py_task *task)
{
    struct task_sighting sighting = {
        .address = task->address,
        .mark = task->mark,
        .thread_state = task->thread_state,
        .step = task->step,
        .root = array_length(task->frames) ? array_last(task->frames) : 0,
        .lacks_frames = task->is_running,
        .awaits = task->awaits.kind,
        .is_partial = task->awaits.is_partial,
    };
    for (size_t i = 0; i < array_length(task->awaits.tasks); i++)
        array_push(sighting.awaited,
                   (struct awaited_task){task->awaits.tasks[i], task->awaits.marks[i]});
    return sighting;
}

void sightings_free(struct task_sighting **sightings)
{
    array_each(sighting, *sightings) {
        array_free(sighting->awaited);
        array_free(sighting->frames);
    }
    array_free(*sightings);
}

static struct map index_sightings(const struct task_sighting *sightings)
{
    struct map index = {0};
    array_each(sighting, sightings)
        map_put_pointer(&index, sighting->address, sighting);
    return index;
}

static const struct task_sighting *find_sighting(const struct map *index, uint64_t address,
                                                 uint64_t mark)
{
    const struct task_sighting *sighting = map_get_pointer(index, address);
    return sighting && sighting->mark == mark ? sighting : NULL;
}

/* A task may be given to one `gather` twice. */
static void add_edge(struct dump_task *from, struct dump_task *to)
{
    if (to->awaited_by && array_last(to->awaited_by) == from)
        return;
    array_push(from->awaits.tasks, to);
    array_push(to->awaited_by, from);
}

/* False when there are none. */
static bool add_edges(struct dump_task *tasks, const struct task_sighting *sightings)
{
    AUTO(map_free) struct map index = {0};
    array_each(sighting, sightings) {
        struct dump_task *task = &tasks[sighting - sightings];
        if (sighting->awaited && !map_length(&index))
            index = index_sightings(sightings);
        array_each(awaited, sighting->awaited) {
            const struct task_sighting *other =
                find_sighting(&index, awaited->address, awaited->mark);
            if (other)
                add_edge(task, &tasks[other - sightings]);
            else
                task->awaits.unseen++;
        }
    }
    return map_length(&index) > 0;
}

static bool is_seen_awaiting(const struct task_sighting *waiter, const struct task_sighting *other)
{
    array_each(awaited, waiter->awaited) {
        if (awaited->address == other->address && awaited->mark == other->mark)
            return true;
    }
    return false;
}

/* Whether it goes on waiting until all of those tasks have ended, even if it is cancelled. A `wait`
 * may time out, and a `gather` ends with its first failure. */
static bool is_bound(const struct task_sighting *sighting)
{
    return sighting->awaits == AWAIT_TASK || sighting->awaits == AWAIT_TASK_GROUP ||
           (sighting->awaits == AWAIT_GATHER && array_length(sighting->awaited) == 1 &&
            !sighting->is_partial);
}

static bool is_same_step(const struct task_sighting *a, const struct task_sighting *b)
{
    return a->step && a->step == b->step && a->thread_state == b->thread_state;
}

struct circle_judge {
    const struct dump_task *tasks;
    const struct task_sighting *first; /* in step with them */
    struct map later; /* the latest sweep by address; empty until there is a second */
};

static const struct task_sighting *latest_sighting(const struct circle_judge *judge,
                                                   const struct dump_task *task)
{
    const struct task_sighting *first = &judge->first[task - judge->tasks];
    return map_length(&judge->later) ? find_sighting(&judge->later, first->address, first->mark)
                                     : first;
}

/* It is if all were read in one step of their loop. Or else if all but one were bound in the first
 * sweep: when that one is seen waiting again, the task before it cannot have got away, nor can the
 * task before that. */
static bool is_certain(const struct circle_judge *judge, const struct dump_circle *circle)
{
    const struct task_sighting *waiter = latest_sighting(judge, array_last(circle->tasks));
    bool is_one_step = true;
    size_t unbound = 0;
    array_each(task, circle->tasks) {
        const struct task_sighting *next = latest_sighting(judge, *task);
        if (!waiter || !next || !is_seen_awaiting(waiter, next))
            return false;
        is_one_step &= is_same_step(waiter, next);
        unbound += !is_bound(&judge->first[*task - judge->tasks]);
        waiter = next;
    }
    return is_one_step || (map_length(&judge->later) && unbound <= 1);
}

/* Moves those that are certain from `seeming` to the tasks' own. `judge` is NULL if all are. */
static void accept_circles(struct dump_tasks *tasks, struct dump_circle **seeming,
                           const struct circle_judge *judge)
{
    AUTO_ARRAY struct dump_circle *circles = TAKE(*seeming);
    array_each(circle, circles) {
        if (judge && !is_certain(judge, circle)) {
            array_push(*seeming, *circle);
            continue;
        }
        array_push(tasks->circles, *circle);
        array_each(task, circle->tasks)
            (*task)->circle = array_length(tasks->circles);
    }
}

static uint64_t *list_members(const struct dump_circle *circles)
{
    uint64_t *addresses = NULL;
    array_each(circle, circles)
        array_each(task, circle->tasks)
            array_push(addresses, (*task)->id);
    return addresses;
}

void tasks_link(struct dump_tasks *tasks, const struct task_sighting *sightings,
                resweep_function *resweep, void *context)
{
    if (!sightings || !add_edges(tasks->all, sightings))
        return;
    AUTO_ARRAY struct dump_circle *seeming = circles_find(tasks->all);
    struct circle_judge judge = {tasks->all, sightings, {0}};
    accept_circles(tasks, &seeming, resweep ? &judge : NULL);
    for (int i = 0; resweep && seeming && i < RESWEEPS_MOST; i++) {
        AUTO_ARRAY uint64_t *addresses = list_members(seeming);
        AUTO(sightings_free) struct task_sighting *later = resweep(context, addresses);
        judge.later = index_sightings(later);
        accept_circles(tasks, &seeming, &judge);
        map_free(&judge.later);
    }
    array_each(circle, seeming)
        array_free(circle->tasks);
}
