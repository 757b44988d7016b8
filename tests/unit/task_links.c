/* Edges and circles from sightings that were made at different moments. */
#include "dump/task_links.h"

#include "base/array.h"
#include "base/util.h"
#include "dump/task_folds.h"
#include "support/test.h"

#define STATE 0x1000
#define MARK_OF(address) ((address)*7)

/* Tasks have the addresses 1, 2, 3... Task `i + 1` awaits `next`, or none for 0. */
struct made_task {
    enum py_await_kind awaits;
    uint64_t next, step;
};

struct made_sweep {
    const struct made_task *tasks;
    size_t count;
};

#define SWEEP(...)                                                                                 \
    (&(struct made_sweep){(struct made_task[]){__VA_ARGS__},                                       \
                          sizeof((struct made_task[]){__VA_ARGS__}) / sizeof(struct made_task)})

static struct task_sighting *sight(void *context, UNUSED const uint64_t *addresses)
{
    const struct made_sweep *sweep = context;
    struct task_sighting *sightings = NULL;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct made_task *made = &sweep->tasks[i];
        struct task_sighting sighting = {i + 1, MARK_OF(i + 1), STATE, made->step,
                                         .awaits = made->awaits};
        if (made->next)
            array_push(sighting.awaited, (struct awaited_task){made->next, MARK_OF(made->next)});
        array_push(sightings, sighting);
    }
    return sightings;
}

static struct dump_tasks link_tasks(const struct task_sighting *sightings, struct made_sweep *later)
{
    struct dump_tasks tasks = {0};
    array_each(sighting, sightings)
        array_push(tasks.all,
                   (struct dump_task){sighting->address, .serial = sighting - sightings});
    tasks_link(&tasks, sightings, sight, later);
    return tasks;
}

static size_t count_circles(struct made_sweep *first, struct made_sweep *later)
{
    AUTO(sightings_free) struct task_sighting *sightings = sight(first, NULL);
    AUTO(dump_tasks_deinit) struct dump_tasks tasks = link_tasks(sightings, later);
    return array_length(tasks.circles);
}

Test(task_links, a_stranger_at_the_address_is_not_awaited)
{
    AUTO(sightings_free)
    struct task_sighting *sightings = sight(SWEEP({AWAIT_TASK, 2, 5}, {AWAIT_TASK, 1, 5}), NULL);
    sightings[1].mark++;
    AUTO(dump_tasks_deinit) struct dump_tasks tasks = link_tasks(sightings, NULL);
    cr_assert(!tasks.all[0].awaits.tasks && tasks.all[0].awaits.unseen == 1);
    cr_assert_eq(tasks.all[1].awaits.tasks[0], &tasks.all[0]);
    cr_assert_null(tasks.circles);
}

Test(task_links, one_step_proves_any_circle)
{
    struct made_sweep *apart = SWEEP({AWAIT_WAIT, 2, 5}, {AWAIT_WAIT, 1, 7});
    struct made_sweep *together = SWEEP({AWAIT_WAIT, 2, 9}, {AWAIT_WAIT, 1, 9});
    struct made_sweep *unknown = SWEEP({AWAIT_WAIT, 2, 0}, {AWAIT_WAIT, 1, 0});
    cr_assert_eq(count_circles(together, NULL), 1);
    cr_assert_eq(count_circles(apart, together), 1);
    cr_assert_eq(count_circles(apart, apart), 0, "they may take turns");
    cr_assert_eq(count_circles(unknown, unknown), 0);
}

Test(task_links, bound_tasks_need_only_be_seen_again)
{
    struct made_sweep *apart =
        SWEEP({AWAIT_TASK, 2, 5}, {AWAIT_TASK_GROUP, 3, 7}, {AWAIT_WAIT, 1, 9});
    struct made_sweep *left =
        SWEEP({AWAIT_TASK, 2, 11}, {AWAIT_TASK_GROUP, 3, 11}, {AWAIT_TIMER, 0, 11});
    cr_assert_eq(count_circles(apart, apart), 1);
    cr_assert_eq(count_circles(apart, left), 0);
    cr_assert_eq(count_circles(SWEEP({AWAIT_GATHER, 1, 5}), NULL), 1);
}

Test(task_links, a_long_circle_needs_no_stack_and_few_rows)
{
    const size_t length = 20000;
    AUTO_ARRAY struct made_task *made = NULL;
    for (size_t i = 1; i <= length; i++)
        array_push(made, (struct made_task){AWAIT_TASK, i % length + 1, 5});
    AUTO(sightings_free)
    struct task_sighting *sightings = sight(&(struct made_sweep){made, length}, NULL);
    struct dump_process process = {.tasks = link_tasks(sightings, NULL)};
    cr_assert_eq(array_length(process.tasks.circles[0].tasks), length);
    struct dump dump = {.chains = &(struct dump_chain){0}, .task_count = length};
    AUTO(task_tree_free) struct task_row *rows = task_tree_make(&dump, &process, 1);
    size_t shown = 0;
    array_each(row, rows)
        shown += array_length(row->tasks);
    cr_assert_eq(shown, length);
    cr_assert_lt(array_length(rows), 20);
    dump_tasks_deinit(&process.tasks);
}
