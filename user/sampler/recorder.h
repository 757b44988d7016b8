/* Turns traces into observations, and observations into samples for the sinks. */
#pragma once

#include "base/clock.h"
#include "base/util.h"
#include "capture/reader.h"
#include "cpython/task.h"
#include "profile/sink.h"
#include "sampler/callers.h"
#include "sampler/options.h"
#include "sampler/shortfall.h"
#include "sampler/unfollowed.h"
#include "unwind/unwinder.h"

enum outcome {
    OUTCOME_NONE,    /* there is no observation */
    OUTCOME_IGNORED, /* for the reason in `omission` */
    OUTCOME_KEPT,
    OUTCOME_CUT,
    OUTCOME_TORN,
    OUTCOME_UNREADABLE,
};

static inline bool outcome_has_stack(enum outcome outcome)
{
    return outcome == OUTCOME_KEPT || outcome == OUTCOME_CUT;
}

/* Where a worker's sample goes instead, if the claim is borne out by the time that it is counted.
 */
struct unproved_place {
    struct site_claim claim;
    enum outcome outcome;
    stack_id stack; /* 0 when there is no such place */
    origin_id origin;
};

/* A trace, interned. It can be counted again for as long as the thread stays where it is. */
struct observation {
    enum outcome outcome;
    uint32_t epoch; /* of the tables that the ids belong to */
    stack_id stack;
    origin_id origin;
    enum thread_state state;
    union { /* as in struct sample */
        uint32_t gil;
        uint32_t tasks;
    };
    enum omission omission;
    bool is_provisional; /* it lacks names that another look may find, so it is not to be kept */
    struct unproved_place unproved;
};

#define RECENT_OBSERVATIONS 4096

/* Hot code is in the same few stacks again and again, which then need no unwinding. */
struct recent_observation {
    uint64_t fingerprint;
    struct observation seen;
};

/* The first snapshot of a process that showed an event loop or a task. */
struct loop_sighting {
    pid_t pid;
    uint64_t time;
};

struct recorder {
    const struct sampler_options *options;
    struct unwinder *unwinder;
    struct profile *profile; /* the tables */
    uint32_t epoch;          /* counts the tables */
    uint64_t period;
    struct sink *sinks; /* array */
    frame_id *frames;   /* array; only for its room */
    struct recent_observation *recent;
    struct callers *callers;  /* NULL until a process has workers */
    struct task_clock *tasks; /* the sampler's; NULL without the option */
    struct io_split *io;      /* likewise */
    bool cannot_find_callers;
    bool has_been_full;
    struct loop_sighting *loop_sightings; /* array, with `tasks`; whoever sweeps empties it */

    uint64_t kept, snapshots, sweeps;
    uint64_t uncounted; /* time that has not made a whole tick yet */
    struct shortfall shortfall;
    uint64_t cpu_time, system_time; /* of the targets, by whatever the source can measure */
    uint32_t slowest_rate;          /* to which dear ticks held it down; else 0 */
    uint32_t tick_cost;             /* in BPF: the mean time that a snapshot took */
    uint64_t gil_waits_lost;
    struct unfollowed unfollowed;
};

void recorder_init(struct recorder *recorder, const struct sampler_options *options);
void recorder_deinit(struct recorder *recorder);
void recorder_use_profile(struct recorder *recorder, struct profile *profile);
/* Keeps its memory bounded. */
void recorder_trim(struct recorder *recorder, uint64_t now);

/* What snapshots must hold: enum copy_flags. */
uint32_t recorder_copy_flags(const struct recorder *recorder);
/* For taking one outside BPF. */
struct py_subject recorder_subject(const struct recorder *recorder, const struct process *process,
                                   const struct thread *thread);
/* Whether recorder_observe needs a thread. */
bool recorder_tells_threads_apart(const struct recorder *recorder);

struct observation recorder_observe(struct recorder *recorder, struct process *process,
                                    struct thread *thread, const struct snapshot *snapshot);
/* Stands for a snapshot that could not be taken. */
struct observation recorder_miss(const struct recorder *recorder, enum capture_result result);
/* Stands for time that the process's main thread spent without Python frames. */
struct observation recorder_observe_phase(struct recorder *recorder, struct process *process,
                                          enum runtime_phase phase);
/* Stands for a process, with no thread and no frame of code. */
struct observation recorder_observe_process(struct recorder *recorder,
                                            const struct process_info *info);
/* Stands for the process `pid`, as the frame `name` below what started it. */
struct observation recorder_observe_child(struct recorder *recorder, struct observation starter,
                                          pid_t pid, const char *name);
/* The same thread in the same place, in a wait whose frame is `name`. */
struct observation recorder_change_wait(struct recorder *recorder, struct observation seen,
                                        enum activity activity, const char *name);
/* Stands for a suspended task. `thread` runs its loop, and may be NULL. */
struct observation recorder_observe_task(struct recorder *recorder, struct process *process,
                                         struct thread *thread, const struct py_task *task,
                                         const struct snapshot *snapshot);
/* Adds those labels of the parent's request that the child lacks, but for the task's name. */
struct observation recorder_inherit_labels(struct recorder *recorder, struct observation child,
                                           const struct observation *parent);
/* After the recorder has moved to `copier->to`. */
void recorder_move_observation(const struct recorder *recorder, struct observation *seen,
                               struct copier *copier);
/* Counts `ticks` for it, starting at `time`, as kept, lost or left out. */
void recorder_count(struct recorder *recorder, const struct observation *observation, uint64_t time,
                    uint64_t ticks);
/* The same for a length of time. What does not make a whole tick is carried to the next call. */
void recorder_count_time(struct recorder *recorder, const struct observation *observation,
                         uint64_t time, uint64_t length);

static inline void recorder_lose(struct recorder *recorder, enum loss_cause cause, uint64_t length)
{
    recorder->shortfall.lost[cause] += length;
}

/* Passes on the length of one wait for a GIL. */
void recorder_count_gil_wait(const struct recorder *recorder, pid_t pid, pid_t tid,
                             uint64_t length);

/* Of the process as a whole. */
origin_id recorder_origin_of(struct recorder *recorder, struct process *process);
/* An incident of that process, as yet without threads. */
struct incident recorder_begin_incident(struct recorder *recorder, enum incident_kind kind,
                                        struct process *process, uint64_t time);
/* One of its threads, as yet without a name, whatever the filters say. `trace` is the snapshot's.
 */
struct incident_thread recorder_show_thread(struct recorder *recorder, struct process *process,
                                            const struct snapshot *snapshot,
                                            const struct trace *trace);
/* Adds a request's labels to the incident's own. */
void recorder_blame_request(struct recorder *recorder, struct incident *incident,
                            labels_id request);
void recorder_report(const struct recorder *recorder, const struct incident *incident);

static inline bool recorder_can_count(const struct recorder *recorder,
                                      const struct observation *observation)
{
    return observation->outcome != OUTCOME_NONE && observation->epoch == recorder->epoch;
}

/* Time that went unpaid for longer cannot be put down to the stack that is seen next. */
static inline int64_t recorder_oldest_debt(const struct recorder *recorder)
{
    return (int64_t)MAX(16 * recorder->period, 100 * MILLISECOND);
}

/* To the nearest; 0 for a negative time. */
static inline uint64_t recorder_ticks_in(const struct recorder *recorder, int64_t time)
{
    return time > 0 ? (time + recorder->period / 2) / recorder->period : 0;
}
