/* The time that the suspended tasks of one process are owed, by chain. */
#pragma once

#include "sampler/task_tally.h"

/* Starts zeroed but for `counted_until`. */
struct task_ledger {
    uint64_t counted_until;
    struct task_account *accounts; /* array */
    struct map indexes;
};

void task_ledger_deinit(struct task_ledger *ledger);
/* Counts the tasks that were last found, up to `time`. If they were counted past it, as at the end
 * of a window, the excess is taken from what the same chains earn next. */
void task_ledger_count(struct task_ledger *ledger, struct recorder *recorder, uint64_t time);
/* These, an array, are the tasks from the last count on. */
void task_ledger_replace(struct task_ledger *ledger, const struct recorder *recorder,
                         const struct task_group *groups);
size_t task_ledger_tasks(const struct task_ledger *ledger);
void task_ledger_move(struct task_ledger *ledger, const struct recorder *recorder,
                      struct copier *copier);
