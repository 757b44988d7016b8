/* What a sample's time went to: a CPU, or one kind of wait. */
#pragma once

#include "profile/profile.h"

enum time_kind {
    TIME_CPU,
    TIME_GIL,
    TIME_LOCK,
    TIME_SLEEP,
    TIME_IO,
    TIME_RUNNABLE,
    TIME_THROTTLED,
    TIME_BLOCKED,
    TIME_AWAIT,   /* a suspended task's time, which is no thread's */
    TIME_WAITING, /* of a kind that was not recorded, as without --states */
    TIME_KIND_COUNT,
};

/* A bit for each kind. 0 stands for all. */
typedef uint32_t time_kinds;

static inline bool time_kinds_have(time_kinds set, enum time_kind kind)
{
    return !set || set >> kind & 1;
}

/* "cpu", "gil", "lock", "sleep", "io", "runnable", "throttled", "blocked", "await" or "waiting". */
const char *time_kind_name(enum time_kind kind);
/* TIME_KIND_COUNT for an unknown name. */
enum time_kind time_kind_named(const char *name);

/* How the name of its FRAME_WAIT starts; NULL if it has none. */
const char *time_kind_frame_prefix(enum time_kind kind);
/* `wait` is the name of the stack's innermost frame if that is a FRAME_WAIT, else "". It decides if
 * it has a known prefix, and otherwise the state does. */
enum time_kind time_kind_of(enum thread_state state, const char *wait);
enum time_kind sample_time_kind(const struct profile *profile, const struct sample *sample);
