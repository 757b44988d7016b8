/* The time that a run did not keep, by why. */
#pragma once

#include "profile/profile.h"

enum loss_cause {
    LOSS_MID_CHANGE,
    LOSS_RING_FULL,
    LOSS_FELL_BEHIND,
    LOSS_NO_TICK,
    LOSS_UNSEEN,
    LOSS_UNREADABLE,
    LOSS_BEFORE_FOUND,
    LOSS_CAUSE_COUNT,
};

/* What was seen, and is not wanted. */
enum omission {
    OMITTED_NOTHING, /* of what a profile is about: an idle native thread, or one that has ended */
    OMITTED_THREAD,
    OMITTED_WITHOUT_GIL,
    OMITTED_FRAMELESS,
    OMITTED_PROGRAM,
    OMITTED_IDLE_LOOP,
    OMISSION_COUNT,
};

/* In nanoseconds. */
struct shortfall {
    uint64_t period;
    uint64_t lost[LOSS_CAUSE_COUNT];
    uint64_t left_out[OMISSION_COUNT];
    uint64_t cut; /* kept, with a marker */
};

/* To the nearest. */
static inline uint64_t shortfall_ticks(const struct shortfall *shortfall, uint64_t time)
{
    return (time + shortfall->period / 2) / shortfall->period;
}

/* The causes in the three classes that profiles store. */
struct losses shortfall_losses(const struct shortfall *shortfall);
/* In ticks, for any reason. */
uint64_t shortfall_left_out(const struct shortfall *shortfall);
/* Both complete the words "N samples ...". */
const char *loss_cause_text(enum loss_cause cause);
const char *omission_text(enum omission omission);
