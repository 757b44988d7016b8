/* Counter events for a Chrome trace: how many tasks of each coroutine await each kind of thing. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "profile/profile.h"

/* For one process. Starts zeroed but for the first three. */
struct task_counters {
    const struct profile *profile;
    struct json *json;
    uint32_t pid;
    uint64_t start, end;       /* of the sweep whose samples are coming in */
    struct map found, written; /* numbers of tasks, by series */
};

/* Takes the samples of suspended tasks, in the order in which they were counted. */
void task_counters_add(struct task_counters *counters, const struct sample *sample);
/* Writes what is left, and frees it. */
void task_counters_finish(struct task_counters *counters);
