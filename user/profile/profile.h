/* A profile: interned strings, frames, stacks and origins, and how much weight each stack has.
 *
 * Ids are dense, start at 0, and belong to one profile. Id 0 of every table is its empty value: "",
 * the zeroed frame, the stack with no frames, no labels, the zeroed origin. Pointers into the
 * tables last as long as the profile.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/util.h"
#include "profile/incident_log.h"

/* The marker that stands for the stacks that found no room. */
#define PROFILE_FULL_NAME "[profile full]"
/* Frames of the kind FRAME_NATIVE for time without a Python frame. The last ends in "NAME]". */
#define INTERPRETER_START_NAME "[interpreter start]"
#define INTERPRETER_EXIT_NAME "[interpreter exit]"
#define NATIVE_THREAD_PREFIX "[native thread: "
/* Of that kind too, and it ends likewise. */
#define IMPORT_PREFIX "[import "
/* Likewise, for a program that is not Python, below the stack that started it. */
#define CHILD_PREFIX "[child: "
/* Likewise, below the Python call that native threads work for. It ends in "LIBRARY]". */
#define WORKERS_PREFIX "[workers: "
/* Of the kind FRAME_WAIT: the innermost frame of a suspended task. It ends in "KIND]". */
#define AWAIT_PREFIX "[await: "
/* Of that kind too. The second is only ever below the first. */
#define RUNNABLE_NAME "[runnable]"
#define THROTTLED_NAME "[throttled]"

enum frame_kind {
    FRAME_PYTHON,
    FRAME_NATIVE,
    FRAME_KERNEL,
    /* The rest have a name and nothing else. */
    FRAME_GC,      /* [gc] */
    FRAME_WAIT,    /* [lock], [gil wait] and the like */
    FRAME_MARKER,  /* [truncated], [unknown] and the like: something is missing here */
    FRAME_THREAD,  /* a root frame that names the thread */
    FRAME_PROCESS, /* a root frame that names the process, or a group */
};

/* Interned by its bytes, so it has no padding. */
struct frame {
    uint16_t kind;      /* enum frame_kind */
    uint16_t is_placed; /* `file` was inferred from a relative name; not kept in files */
    string_id name;
    string_id file;       /* the source file's whole path; empty where there is none */
    string_id short_file; /* what to show: the source file, else the binary, shortened */
    uint32_t line;        /* 0 when unknown or not wanted */
    uint32_t first_line;  /* of the function; 0 likewise */
    string_id binary;     /* native and kernel frames: the path of the mapped file */
    string_id build_id;   /* of the binary, in hex */
    uint64_t offset;      /* into the binary's file; 0 where it would only split equal frames */
};

/* Outermost frame first. */
struct stack {
    const frame_id *frames;
    size_t depth;
};

struct label {
    string_id key;
    string_id value;
};

/* Each key once, in order of its id. */
struct labels {
    const struct label *items;
    size_t count;
};

/* A sample's labels, but for its state; labels.h lists them. The thread's fields are 0 unless
 * threads are kept apart, so that a target's passing threads take no memory. Interned by its bytes,
 * so a thread that goes from one request to another costs one look-up. */
struct origin {
    uint32_t pid;
    uint32_t tid;
    uint64_t ident; /* Python's id of the thread */
    string_id thread_name;
    labels_id labels;  /* of the process */
    labels_id request; /* of what the thread was working on */
    uint32_t padding;
};

enum thread_state {
    THREAD_RUNNING,     /* on a CPU without the GIL, or nothing more is known */
    THREAD_HOLDING_GIL, /* on a CPU with the GIL */
    THREAD_RUNNABLE,    /* waiting for a CPU */
    THREAD_WAITING_GIL,
    THREAD_WAITING, /* for anything else */
    THREAD_STATE_COUNT,
};

struct sample {
    uint64_t time;  /* of the start of what it stands for, by clock_now() */
    uint64_t value; /* in the unit of the profile's mode; 0 when a file has only counts */
    uint64_t count; /* of ticks, or of objects */
    stack_id stack;
    origin_id origin;
    uint32_t state; /* enum thread_state */
    union {
        /* With tell_gils_apart: 1 + the id of the interpreter whose GIL it uses; 0 for no GIL. */
        uint32_t gil;
        uint32_t tasks; /* of suspended tasks, unless it is a sum: how many, side by side */
    };
};

/* What the samples' values measure. names.c has the unit of each. */
enum profile_mode {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_TASKS,   /* wall-clock time, in which each asyncio task counts like a thread */
    PROFILE_GIL,     /* time for which threads waited for the GIL */
    PROFILE_HEAP,    /* memory in use */
    PROFILE_ALLOC,   /* memory allocated, whether or not it was freed since */
    PROFILE_UNKNOWN, /* some kind of time; the file does not say which */
};

/* In ticks. */
struct losses {
    uint64_t overrun;    /* lost: the reader fell behind */
    uint64_t torn;       /* lost: the stack was changing and could not be proved whole */
    uint64_t unreadable; /* lost: the thread's memory could not be read */
    uint64_t cut;        /* kept, with a marker where frames or names are missing */
};

/* Whether a profile is a whole run or a slice of time. A run's length is a finding, and a slice's
 * is the choice of whoever recorded it, so the two are compared differently. */
enum extent_kind {
    EXTENT_UNKNOWN, /* also a process that we joined midway and that ended by itself */
    EXTENT_SLICE,
    EXTENT_RUN, /* a launched command, from its start to its end */
};

/* What a recording of several windows is shows only at its end. So its windows form a series, and
 * the last one speaks for all. */
struct profile_extent {
    enum extent_kind kind;
    uint64_t series;  /* its id; 0 for a profile that stands alone */
    uint64_t windows; /* of the whole series, in its last window; else 0 */
};

struct profile_info {
    enum profile_mode mode;
    uint32_t rate;       /* ticks a second; 0 when unknown */
    string_id sampler;   /* "bpf", "poll" or "ptrace"; empty when unknown */
    string_id title;     /* holds no arguments, unless it was read from a file */
    uint64_t start;      /* by clock_now() */
    uint64_t start_unix; /* the same moment, in nanoseconds since 1970 */
    uint64_t duration;
    struct losses losses;
    uint64_t sweeps; /* that the samples of suspended tasks rest on; 0 when unknown */
    struct profile_extent extent;
    bool tells_files_apart; /* see profile_shown_file */
    /* Of a merged profile, whose `duration` spans any gaps; else 0. */
    uint64_t runs;     /* how many recordings it sums */
    uint64_t recorded; /* the sum of their lengths; 0 when one is unknown */
};

/* What a merged profile was made from, so that nothing in it is counted again. */
struct provenance {
    uint64_t *recordings; /* array of ids */
    bool partial;         /* it holds only some of their samples, or has more than it lists */
};

/* Over which part of a merged profile something was seen: the starts of the first and the last
 * window, both 0 if there is none. Files that have no date are numbered from 1. */
struct lifetime {
    uint64_t first, last;
};

struct profile;

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(struct profile, profile_destroy)

struct profile_info *profile_edit_info(struct profile *profile);
const struct profile_info *profile_info(const struct profile *profile);
/* About how much memory the profile takes. */
size_t profile_bytes(const struct profile *profile);
/* Its limit, which copier_info passes on. 0 stands for the default, 1 GiB. */
void profile_set_max_memory(struct profile *profile, uint64_t bytes);
uint64_t profile_max_memory(const struct profile *profile);
/* The share of that limit that it would take with every frame and origin spelled out, as writing it
 * does: any number of them can share one long name. Past 1 it is full. */
double profile_fullness(const struct profile *profile);
bool profile_is_full(const struct profile *profile);
/* Fails when it is full. */
bool profile_check_room(const struct profile *profile, struct error *err);
/* While it is frozen, interning something new gives id 0. */
void profile_freeze(struct profile *profile, bool frozen);

/* Bytes that are not UTF-8 become U+FFFD, so every string in a profile is valid. */
string_id profile_intern_text(struct profile *profile, const char *bytes, size_t size);
string_id profile_intern_string(struct profile *profile, const char *text);
frame_id profile_intern_frame(struct profile *profile, const struct frame *frame);
/* A frame that has only a name. */
frame_id profile_intern_named_frame(struct profile *profile, enum frame_kind kind,
                                    const char *name);
stack_id profile_intern_stack(struct profile *profile, const frame_id *frames, size_t depth);
/* In any order; of equal keys the last wins. */
labels_id profile_intern_labels(struct profile *profile, const struct label *labels, size_t count);
origin_id profile_intern_origin(struct profile *profile, const struct origin *origin);

const char *profile_string(const struct profile *profile, string_id id);
size_t profile_string_size(const struct profile *profile, string_id id);
const struct frame *profile_frame(const struct profile *profile, frame_id id);
/* What to show for a file: its short name. With tells_files_apart, where the profile's frames have
 * another file of that name, as much of `path` as tells them apart. */
const char *profile_shown_file(const struct profile *profile, const char *short_name,
                               const char *path);
struct stack profile_stack(const struct profile *profile, stack_id id);
struct labels profile_labels(const struct profile *profile, labels_id id);
const struct origin *profile_origin(const struct profile *profile, origin_id id);

uint32_t profile_string_count(const struct profile *profile);
uint32_t profile_frame_count(const struct profile *profile);
uint32_t profile_stack_count(const struct profile *profile);
uint32_t profile_origin_count(const struct profile *profile);

/* Allocates only for a new combination of stack, origin and state. */
void profile_add(struct profile *profile, const struct sample *sample);
/* Whether that combination has been added before. */
bool profile_has_total(const struct profile *profile, const struct sample *sample);

/* One sample for each combination of stack, origin and state, holding their sums and the time of
 * the first. The pointer lasts until the next profile_add. */
const struct sample *profile_totals(const struct profile *profile, size_t *count);
/* The one after `total`, or the first for NULL; NULL past the last. */
const struct sample *profile_next_total(const struct profile *profile, const struct sample *total);
#define each_total(total, profile) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */                \
    for (const struct sample *total = NULL; ((total) = profile_next_total(profile, total));)
/* Takes them out, as an array. The tables and the info stay. */
struct sample *profile_take_totals(struct profile *profile);
/* The sum of every sample's count. */
uint64_t profile_ticks(const struct profile *profile);
/* False when its samples have counts and no values. */
bool profile_has_values(const struct profile *profile);

const struct incident_log *profile_incidents(const struct profile *profile);
struct incident_log *profile_edit_incidents(struct profile *profile);
/* Adds a copy. Its ids are the profile's. */
void profile_add_incident(struct profile *profile, const struct incident *incident);

/* From now on, also spools each sample to a temporary file. */
bool profile_keep_timeline(struct profile *profile, struct error *err);
bool profile_has_timeline(const struct profile *profile);
/* False once spooling has failed, as on a full disk. What was spooled can still be replayed. */
bool profile_check_timeline(const struct profile *profile, struct error *err);
/* Replays the spool in the order of adding: one thread's samples are in time order, but for slight
 * overlaps between its running and its sleeping ones. */
bool profile_replay(const struct profile *profile,
                    void (*visit)(void *context, const struct sample *sample), void *context,
                    struct error *err);

static inline bool mode_is_wall(enum profile_mode mode)
{
    return mode == PROFILE_WALL || mode == PROFILE_TASKS;
}

/* For how long it was recorded; 0 when unknown. */
static inline uint64_t profile_info_length(const struct profile_info *info)
{
    return info->runs ? info->recorded : info->duration;
}

/* As opposed to a frame that has only a name, which says something about the code around it. */
static inline bool frame_is_code(const struct frame *frame)
{
    return frame->kind == FRAME_PYTHON ||
           (frame->kind <= FRAME_KERNEL && (frame->short_file || frame->file || frame->binary));
}

static inline uint64_t losses_lost(const struct losses *losses)
{
    return losses->overrun + losses->torn + losses->unreadable;
}

static inline void losses_add(struct losses *sum, const struct losses *more)
{
    sum->overrun += more->overrun;
    sum->torn += more->torn;
    sum->unreadable += more->unreadable;
    sum->cut += more->cut;
}

static inline void lifetime_extend(struct lifetime *lifetime, struct lifetime more)
{
    lifetime->first = MIN(lifetime->first ?: more.first, more.first ?: lifetime->first);
    lifetime->last = MAX(lifetime->last, more.last);
}

/* Extends the `index`th of an array, which grows as needed. */
void lifetimes_extend(struct lifetime **lifetimes, size_t index, struct lifetime more);
