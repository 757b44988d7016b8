/* Makes incidents of the spells (spell.h) that are an event loop's and last too long. Each source
 * tells it of them in a way of its own. */
#pragma once

#include "sampler/recorder.h"
#include "sampler/stall_account.h"
#include "unwind/loop_role.h"

/* What one snapshot says of a loop. */
struct glimpse {
    enum loop_role role;
    struct stall_place place;
    bool is_in_epoll;
    bool is_aside;            /* in a greenlet that has neither the step's frames nor its Context */
    struct running_task task; /* its texts last until the next trace is made */
};

enum step_phase {
    STEP_NONE,
    STEP_DISMISSED, /* the spell is no loop's step */
    STEP_OPEN,
    STEP_PAUSED, /* its spell is over, but the next may be of the same step */
};

/* The stall that a thread may be in. */
struct loop_step {
    enum step_phase phase;
    uint64_t spell; /* any number that tells the present one from the thread's others */
    struct stall_account account;
    uint64_t spent_before[ACTIVITY_COUNT]; /* in its earlier spells */
    uint32_t moves;                        /* of the counter, as it paused */
    bool is_seen;                          /* a stack has shown that it is a loop's */
    struct glimpse last;
    char *task_name;
    uint64_t time_unix; /* of its report while it lasted; else 0 */
};

/* A thread that has made steps, and so may run a loop. */
struct stepper {
    struct recorder *recorder;
    struct process *process;
    pid_t tid;
    uint64_t ident;
    char *name; /* NULL until its first stall */
    struct loop_clues clues;
    enum loop_role role; /* the last that was known */
    struct stall_place poll;
    struct loop_step step;
};

void stepper_deinit(struct stepper *stepper);
void stepper_move(struct stepper *stepper, struct copier *copier);

/* `version` is the counter at the snapshot. */
struct glimpse stepper_glimpse(struct stepper *stepper, const struct snapshot *snapshot,
                               uint64_t version);
/* The thread is in that spell, which began at `start`. A glimpse of it may be NULL. This ends any
 * other step, and gives whether one is open. */
bool stepper_note_spell(struct stepper *stepper, uint64_t spell, uint64_t start,
                        const struct glimpse *glimpse, uint64_t time);
/* It has lasted until `time`. `spent` is of the present spell, and may be NULL. */
void stepper_extend(struct stepper *stepper, uint64_t time, const __u64 *spent);
/* The counter has made that many moves since the spell was last seen. */
void stepper_pause(struct stepper *stepper, uint32_t moves);
/* Reports the step, if it is a stall. */
void stepper_end(struct stepper *stepper, bool is_ongoing);

/* When an open step is to be reported although it lasts; NEVER once that is done. */
uint64_t stepper_alarm_due(const struct stepper *stepper);
/* Reports it, if it has lasted until then. */
void stepper_check_alarm(struct stepper *stepper);

/* The address of the counter in that thread state; 0 when there is none. */
uint64_t step_counter_of(const struct process *process, uint64_t state);
/* Warns, once, of a Python that has no such counter. */
bool steps_are_counted(const struct process *process);
