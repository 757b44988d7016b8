/* Turns the values that were copied at a tick into the labels of a request. */
#pragma once

#include "base/map.h"
#include "profile/profile.h"
#include "targets/process.h"
#include "unwind/frame_values.h"
#include "unwind/label_failures.h"

/* Stands for the values past the limit. */
#define LABEL_OVERFLOW "[other]"
/* Of one key, from one process, in one period. */
#define LABEL_VALUES_MOST 1000
#define TEST_VALUES_MOST 100000
#define TASK_SERIES_MOST 100 /* names that differ only in their numbers */
#define LABEL_PERIOD_MINUTES 10

/* Starts zeroed, but for its plan. */
struct labeller {
    const struct label_plan *plan;
    struct label_failures failures;
    struct map admitted; /* the hashes of this period's values, and a count for each key */
    uint64_t period_end;
    const char *overflowed; /* the first key that did */
    bool has_told_of_overflow;
};

void labeller_deinit(struct labeller *labeller);
/* A set of labels is sorted by its keys' ids, which this gives out in the order of the plan. */
void labeller_order_keys(const struct labeller *labeller, struct profile *tables);
/* `is_whole` says that no outer frame or value is missing. */
labels_id labeller_label(struct labeller *labeller, const struct process *process,
                         const struct frame_value *values, bool is_whole, struct profile *tables);
/* Gives `others` and the label `task`. `name` may be NULL. */
labels_id labeller_add_task(struct labeller *labeller, const struct process *process,
                            labels_id others, const char *name, const char *coroutine,
                            struct profile *tables);
/* Logs, once each, why labels are missing. Some of that is certain only at the end. */
void labeller_explain(struct labeller *labeller, enum explanation when);
