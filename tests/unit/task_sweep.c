/* Which tasks a sweep finds, and what a damaged list costs. */
#include "capture/task_sweep.h"
#include "support/attached.h"

#define CROWD 3000
#define LIST_DESIGNS(X, ...) X(3_12, __VA_ARGS__) X(3_14, __VA_ARGS__)

struct census {
    size_t crowd;
    char others[1024]; /* their names; in brackets where a thread is known */
    struct sweep_totals totals;
};

static void note(void *context, const struct py_task *task, const struct snapshot *snapshot)
{
    struct census *census = context;
    cr_assert_eq(snapshot->frame_count, 2);
    size_t length = strlen(census->others);
    if (text_equal(task->name, "crowd"))
        census->crowd++;
    else
        snprintf(census->others + length, sizeof(census->others) - length,
                 task->thread_state ? "[%s]\n" : "%s\n", task->name);
}

static struct census take_census(struct task_sweeper *sweeper, const struct attached *target)
{
    struct census census = {0};
    struct sweep_request request = {
        {.runtime = &target->runtime}, target->memory, .visit = note, .context = &census};
    struct error err;
    cr_assert(task_sweeper_glance(sweeper, &request).has_tasks);
    cr_assert(task_sweeper_sweep(sweeper, &request, &census.totals, &err), "%s", err.cause);
    cr_assert_eq(census.totals.unproved, 0);
    cr_assert_eq(census.totals.proved, census.crowd + count_occurrences(census.others, "\n"));
    return census;
}

static void damage(struct process *process, const char *way, int count)
{
    process_send(process, textf("%s\n", way));
    process_wait_for(process, textf("damaged %d", count));
}

/* A new sweeper, since an old one also looks where it has seen tasks before. */
static struct census take_first_census(const struct attached *target)
{
    AUTO(task_sweeper_destroyp) struct task_sweeper *sweeper = task_sweeper_create();
    return take_census(sweeper, target);
}

TEST_ON(LIST_DESIGNS, task_sweep, finds_each_task_once_and_survives_damage)
{
    static const char *const places[] = {"pure Python\n", "stopped loop\n", "ended thread\n",
                                         "[running loop]\n", "other interpreter\n"};
    struct process *process = START_TARGET(python, "listed_tasks.py");
    struct attached *target = attach(process);
    struct census whole = take_first_census(target);
    cr_assert_eq(whole.crowd, CROWD);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        assert_contains(whole.others, places[i]);
    cr_assert_eq(whole.totals.proved, CROWD + COUNT_OF(places), "%s", whole.others);
    cr_assert_eq(whole.totals.unreadable, 0);

    damage(process, "circle", 0);
    struct census circled = take_first_census(target);
    cr_assert_geq(circled.crowd, CROWD - 1);
    cr_assert_eq(circled.totals.unreadable, 1);

    damage(process, "wild", 1);
    struct census wild = take_first_census(target);
    cr_assert_lt(wild.crowd, CROWD);
    cr_assert_gt(wild.totals.unreadable, 0);
    assert_contains(wild.others, "other interpreter");
}
