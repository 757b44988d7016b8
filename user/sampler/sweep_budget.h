/* When to sweep the tasks of each process, so that all sweeps together keep to a share of one CPU.
 *
 * A process's time is cut into slots. Each has one sweep, at a random moment in it, which stands
 * for the whole slot. A slot's length is fixed before its sweep, from what earlier ones cost, so
 * the weight of a sweep cannot depend on what it finds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* For the processes that have shown a task or a loop, and for all the others. */
#define SWEEP_BUDGET_BUSY 0.018
#define SWEEP_BUDGET_QUIET 0.001
/* CPU time, once and for all processes, for the first sweeps of loops that are seen to start. */
#define SWEEP_BUDGET_HEAD_START (40 * MILLISECOND)

struct sweep_budget {
    uint64_t shortest_slot;
    double root_costs[2]; /* the sums of the costs' square roots, by is_busy; 0 at first */
    uint64_t head_start_spent;
};

/* For one process. A zeroed struct has no part in the budget. */
struct sweep_pace {
    bool is_busy;
    double cost;               /* of a sweep: a moving mean, in nanoseconds */
    uint64_t began;            /* its first slot */
    uint64_t loop_began;       /* 0 unless it was seen to become busy */
    uint64_t from, due, until; /* the next sweep's slot and moment */
};

/* Gives it a part, or another, by a guess at its cost. */
void sweep_budget_join(struct sweep_budget *budget, struct sweep_pace *pace, bool is_busy);
void sweep_budget_leave(struct sweep_budget *budget, struct sweep_pace *pace);
/* Plans its first slot. What lies between `from` and `now` is added to that. */
void sweep_budget_begin(const struct sweep_budget *budget, struct sweep_pace *pace, uint64_t from,
                        uint64_t now);
/* Plans the slot after a sweep that began at `time`. */
void sweep_budget_spend(struct sweep_budget *budget, struct sweep_pace *pace, uint64_t time,
                        uint64_t cpu_time, bool found_tasks);
