#include "sampler/sweep_budget.h"

#include "base/clock.h"
#include "support/test.h"

#define PERIOD (10 * MILLISECOND)
#define TASK_COST (4 * MICROSECOND)
#define SWEEP_COST (100 * MICROSECOND)

struct simulated {
    struct sweep_pace pace;
    uint64_t (*tasks_at)(uint64_t time);
    bool is_sighted; /* a thread is seen in its loop at the start */
    double task_seconds, cpu_seconds;
    long sweeps;
};

static uint64_t none(UNUSED uint64_t time)
{
    return 0;
}

static uint64_t ten(UNUSED uint64_t time)
{
    return 10;
}

static uint64_t crowd(UNUSED uint64_t time)
{
    return 100000;
}

/* 100 on average. A sweep of the pile buys a slot that is longer than the pile lasts. */
static uint64_t piles(uint64_t time)
{
    return time % (500 * MILLISECOND) < 50 * MILLISECOND ? 1000 : 0;
}

/* 0.1 on average, in step with the shortest slot. */
static uint64_t pulses(uint64_t time)
{
    return time % PERIOD < PERIOD / 10;
}

/* 50 task-seconds in all, over in less time than a sweep of them buys. */
static uint64_t script(uint64_t time)
{
    return time < 100 * MILLISECOND ? 500 : 0;
}

static uint64_t thousand(UNUSED uint64_t time)
{
    return 1000;
}

static void sweep(struct sweep_budget *budget, struct simulated *process)
{
    const struct sweep_pace *pace = &process->pace;
    uint64_t tasks = process->tasks_at(pace->due), cost = SWEEP_COST + tasks * TASK_COST;
    process->task_seconds += (double)(tasks * (pace->until - pace->from)) / SECOND;
    process->cpu_seconds += (double)cost / SECOND;
    process->sweeps++;
    sweep_budget_spend(budget, &process->pace, pace->due, cost, tasks);
}

static void simulate(struct simulated *processes, size_t count, uint64_t seconds)
{
    struct sweep_budget budget = {.shortest_slot = PERIOD};
    srand48(1);
    for (size_t i = 0; i < count; i++) {
        sweep_budget_join(&budget, &processes[i].pace, processes[i].is_sighted);
        sweep_budget_begin(&budget, &processes[i].pace, 1, 1);
    }
    for (uint64_t now = 0; now <= seconds * SECOND; now += SECOND / 10)
        for (size_t i = 0; i < count; i++)
            while (processes[i].pace.due < now)
                sweep(&budget, &processes[i]);
}

Test(sweep_budget, a_pile_that_makes_sweeps_dear_gets_its_true_weight)
{
    struct simulated process = {.tasks_at = piles};
    simulate(&process, 1, 20000);
    assert_between(process.task_seconds / 20000, 97, 103);
    cr_assert_leq(process.cpu_seconds / 20000, SWEEP_BUDGET_BUSY);
}

Test(sweep_budget, cheap_sweeps_come_at_the_rate_and_keep_in_step_with_nothing)
{
    struct simulated process = {.tasks_at = pulses};
    simulate(&process, 1, 1000);
    assert_between(process.sweeps, 99000, 100001);
    assert_between(process.task_seconds / 1000, 0.097, 0.103);
}

Test(sweep_budget, all_processes_share_one_budget)
{
    struct simulated processes[200];
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        processes[i] = (struct simulated){.tasks_at = !i ? crowd : i < 10 ? ten : none};
    simulate(processes, COUNT_OF(processes), 3000);
    double shares[2] = {0};
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        shares[processes[i].pace.is_busy] += processes[i].cpu_seconds / 3000;
    assert_between(shares[true], 0.8 * SWEEP_BUDGET_BUSY, 1.02 * SWEEP_BUDGET_BUSY);
    cr_assert_leq(shares[false], SWEEP_BUDGET_QUIET);
    cr_assert_gt(processes[1].sweeps, 30 * processes[0].sweeps);
}

Test(sweep_budget, a_new_loop_has_a_head_start_of_bounded_cost)
{
    struct simulated process = {.tasks_at = script, .is_sighted = true};
    simulate(&process, 1, 1);
    assert_between(process.task_seconds, 43, 57);

    struct simulated processes[20];
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        processes[i] = (struct simulated){.tasks_at = thousand, .is_sighted = true};
    simulate(processes, COUNT_OF(processes), 100);
    double cpu_seconds = 0;
    for (size_t i = 0; i < COUNT_OF(processes); i++)
        cpu_seconds += processes[i].cpu_seconds;
    /* Their costs are underrated at first, by up to three sweeps each. */
    cr_assert_leq(cpu_seconds, 100 * SWEEP_BUDGET_BUSY + 0.04 + 20 * 3 * 0.004);
}
