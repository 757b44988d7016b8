/* Recording record/timed.py without BPF, from another CPU. */
#pragma once

#include "support/recording.h"

#define POLL "--sampler", "poll"

/* A recording, and what the target says of itself in seconds. */
struct timed {
    struct recording *recording;
    double rate, first, second, all;
};

struct timed record_timed(const struct python *python, const char *const scenario[],
                          const char *rate, const char *const flags[]);
/* Waits for the target's times, and ends the recording. */
struct timed timed_finish(struct process *target, struct recording *recording, const char *rate,
                          const char *sampler);

/* Within 3%, and the tick that rounding may take. */
void assert_all_counted(struct timed timed);
void assert_first_share(struct timed timed, double tolerance);
void check_restless_stack(const struct python *python);
