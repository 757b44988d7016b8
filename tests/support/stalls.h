/* Watching tests/targets/stalls.py, and holding what is reported against its own clocks. */
#pragma once

#include "support/watching.h"

struct stall_run {
    struct process *target;
    json_t *stalls; /* an array of those that had ended */
};

/* `options` are pybpf's. The target gets a line once it is watched, and is awaited. */
struct stall_run watch_stalls_of(struct process *target, const char *const options[]);
/* Takes the arguments of stalls.py. */
#define WATCH_STALLS(python, sampler, ...)                                                         \
    watch_stalls_of(START_TARGET(python, "stalls.py", __VA_ARGS__), ARGS("--sampler", sampler))

bool stall_has_frame(json_t *stall, const char *function);
/* Asserts that the act was reported as often as the target timed it, and for as long, and gives the
 * last report. `frame` is in its stack. An act that mostly waited for a CPU may be starved. */
json_t *assert_stalls(struct stall_run *run, const char *act, const char *frame, const char *cause);
/* Asserts that there are no others, but for those of a machine that is short of CPUs. */
void assert_no_more_stalls(const struct stall_run *run);
