/* How frames, states, extents and values are spelled. */
#pragma once

#include "profile/profile.h"

/* Stands in for a stack with no frames, in formats that cannot show one. */
#define EMPTY_STACK_NAME "[no frames]"
/* Of the kind FRAME_NATIVE: under --own, stands for the code of a stack that has none of the
 * user's. It ends in "LIBRARY]". */
#define NO_OWN_CODE_PREFIX "[no own code: "

/* As profile_shown_file. */
const char *frame_shown_file(const struct profile *profile, const struct frame *frame);
/* A new string: "name (file:line)", "name (file)" or "name". It is not escaped. */
char *frame_label(const struct profile *profile, const struct frame *frame);
/* The same with the short file as it is, so that it does not change as the profile grows. */
char *frame_steady_label(const struct profile *profile, const struct frame *frame);

/* The frame that stands for a label, as "KEY=VALUE". Those of processes are of the same kind. */
frame_id frame_intern_group(struct profile *profile, const char *key, const char *value);
bool frame_is_group(enum frame_kind kind, const char *name);

/* Whether it is "[import NAME]" or "[no own code: LIBRARY]". They are stored as FRAME_NATIVE, but
 * stand for a library's code in any language. */
bool frame_stands_for_library(enum frame_kind kind, const char *name);

/* Whether it is "[await: KIND]". */
bool frame_is_await(enum frame_kind kind, const char *name);
/* Whether it is a suspended task's, and so no thread's. */
bool stack_is_of_task(const struct profile *profile, stack_id id);
/* Without the frames at its end that say what it waits for. */
struct stack stack_without_wait(const struct profile *profile, struct stack stack);

/* "python", "native", "kernel", "gc", "wait", "marker", "thread" or "process". */
const char *frame_kind_name(enum frame_kind kind);
/* Its inverse. Leaves `kind` alone for an unknown name. */
bool frame_kind_named(const char *name, uint16_t *kind);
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

/* "512B", "1.50KiB" or "312.0MiB" */
struct number_text spell_bytes(uint64_t bytes);

struct extent_text {
    char text[64];
};

/* "KIND", "KIND/SERIES" or "KIND/SERIES/WINDOWS". A zeroed extent is "". */
struct extent_text extent_spell(struct profile_extent extent);
/* What is not understood is unknown. */
struct profile_extent extent_parse(const char *text);

struct unit {
    const char *name;     /* of a sample's value, as pprof spells it */
    const char *counted;  /* what a sample's count counts, in the singular */
    const char *quantity; /* for headings */
    const char *base;     /* for other programs, which get values over `per_base` */
    uint64_t per_base;
    struct number_text (*spell)(uint64_t value);
};

/* What a mode's values are. */
struct measure {
    const char *mode;                    /* the value of the label `mode` */
    const char *count_type, *value_type; /* pprof's names for the two columns */
    const char *description;
    const struct unit *unit;
};

const struct measure *measure_of(enum profile_mode mode);
/* Only time has a rate, by which counts and values convert. */
bool mode_is_time(enum profile_mode mode);

/* What stands for the sampler in a heap whose objects were all counted, or were not. */
#define CENSUS_NAME "census"
#define PARTIAL_CENSUS_NAME "partial " CENSUS_NAME
/* Whether it is the first. Its figures then have no sampling error, and its frames are paths. */
bool profile_is_census(const struct profile *profile);

static inline const char *profile_mode_name(enum profile_mode mode)
{
    return measure_of(mode)->mode;
}

static inline const struct unit *profile_unit(const struct profile *profile)
{
    return measure_of(profile_info(profile)->mode)->unit;
}
