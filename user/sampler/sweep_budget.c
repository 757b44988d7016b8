#include "sampler/sweep_budget.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"

/* As a quiet process ages, it is less and less likely to start a loop. */
#define QUIET_SLOT (500 * MILLISECOND)
/* What it costs to wake up for a sweep, and what one is taken to cost before the first. */
#define TURN_COST (50 * MICROSECOND)
#define FIRST_COST (100 * MICROSECOND)

static void set_cost(struct sweep_budget *budget, struct sweep_pace *pace, bool is_busy,
                     double cost)
{
    budget->root_costs[pace->is_busy] -= sqrt(pace->cost);
    budget->root_costs[is_busy] += sqrt(cost);
    pace->is_busy = is_busy;
    pace->cost = cost;
}

void sweep_budget_join(struct sweep_budget *budget, struct sweep_pace *pace, bool is_busy)
{
    set_cost(budget, pace, is_busy, FIRST_COST);
}

void sweep_budget_leave(struct sweep_budget *budget, struct sweep_pace *pace)
{
    set_cost(budget, pace, false, 0);
}

/* A new loop may be a script's, and over before the budget would buy a second sweep. */
static bool has_head_start(const struct sweep_budget *budget, const struct sweep_pace *pace)
{
    return pace->loop_began &&
           (double)budget->head_start_spent + pace->cost < SWEEP_BUDGET_HEAD_START;
}

/* Slots in proportion to the root of the cost spend the budget exactly, and let no dear process
 * starve the cheap ones. */
static uint64_t slot_length(const struct sweep_budget *budget, const struct sweep_pace *pace)
{
    double length = sqrt(pace->cost) * fmax(budget->root_costs[pace->is_busy], 0) /
                    (pace->is_busy ? SWEEP_BUDGET_BUSY : SWEEP_BUDGET_QUIET);
    if (has_head_start(budget, pace))
        length = fmin(length, (double)(pace->from - pace->loop_began) / 4);
    uint64_t least = pace->is_busy ? 0 : MIN((pace->from - pace->began) / 4, QUIET_SLOT);
    return MAX((uint64_t)length, MAX(least, budget->shortest_slot));
}

static void plan(const struct sweep_budget *budget, struct sweep_pace *pace, uint64_t earliest)
{
    uint64_t length = slot_length(budget, pace);
    pace->due = earliest + (uint64_t)(drand48() * (double)length);
    pace->until = earliest + length;
}

void sweep_budget_begin(const struct sweep_budget *budget, struct sweep_pace *pace, uint64_t from,
                        uint64_t now)
{
    pace->began = pace->from = from;
    pace->loop_began = pace->is_busy ? from : 0;
    plan(budget, pace, MAX(from, now));
}

void sweep_budget_spend(struct sweep_budget *budget, struct sweep_pace *pace, uint64_t time,
                        uint64_t cpu_time, bool found_tasks)
{
    if (found_tasks && !pace->is_busy && pace->from > pace->began)
        pace->loop_began = time;
    if (has_head_start(budget, pace))
        budget->head_start_spent += cpu_time + TURN_COST;
    set_cost(budget, pace, pace->is_busy || found_tasks,
             (pace->cost + (double)(cpu_time + TURN_COST)) / 2);
    pace->from = MAX(pace->until, time);
    plan(budget, pace, pace->from);
}
