/* Which of several sampled amounts stand out from the rest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct contender {
    double count; /* of samples */
    /* The samples that one unit of the amount gives it: amounts are compared, not counts. */
    double exposure;
    double least_gap; /* between amounts, that matters */
    bool is_peer;     /* it has samples enough for others to be judged by */
    double excess;    /* the result: its amount less the typical one, or 0 */
};

/* `threshold` is as surprise_threshold gives. */
void outliers_find(struct contender *contenders, size_t count, double threshold);
