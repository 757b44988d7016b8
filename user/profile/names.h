/* How frames, modes and states are spelled. */
#pragma once

#include "profile/profile.h"

/* Stands in for a stack with no frames, in formats that cannot show one. */
#define EMPTY_STACK_NAME "[no frames]"

/* A new string: "name (file:line)", "name (file)" or "name". It is not escaped. */
char *frame_label(const struct profile *profile, const struct frame *frame);

/* "python", "native", "kernel", "gc", "wait", "marker", "thread" or "process". */
const char *frame_kind_name(enum frame_kind kind);
/* "cpu", "wall", "gil" or "unknown". */
const char *profile_mode_name(enum profile_mode mode);
/* "running", "holding_gil", "runnable", "waiting_gil" or "waiting". */
const char *thread_state_name(enum thread_state state);

/* A new string such as "1,204 samples of CPU time in 12.0 s at 100 Hz, bpf sampler, none lost". */
char *profile_summary(const struct profile *profile);

struct number_text {
    char text[32];
};

/* "1,234,567" */
struct number_text spell_count(uint64_t count);
/* "0.250s", "12.50s", "125.0s" or "1250s" */
struct number_text spell_seconds(uint64_t nanoseconds);
