/* Sweeps the asyncio tasks of every target within one budget of CPU, and counts the suspended ones
 * by the clock. */
#pragma once

#include "sampler/recorder.h"

struct task_clock;

struct task_clock *task_clock_create(struct recorder *recorder);
void task_clock_destroy(struct task_clock *clock);

/* These two do nothing for a NULL clock. */
void task_clock_on_found(struct task_clock *clock, struct process *process, uint64_t since);
void task_clock_on_lost(struct task_clock *clock, const struct process *process, uint64_t time);

/* What is called every so often during a long sweep. It must not change the targets. */
struct interlude {
    void (*run)(void *context);
    void *context;
};

void task_clock_start(struct task_clock *clock, uint64_t now, struct interlude interlude);
uint64_t task_clock_due(const struct task_clock *clock);
void task_clock_work(struct task_clock *clock);
/* Counts what tasks are owed up to `now`. */
void task_clock_settle(struct task_clock *clock, uint64_t now, bool for_good);
/* After the recorder has moved to `copier->to`. */
void task_clock_move(struct task_clock *clock, struct copier *copier);
