/* Something that happened once in a process, with the stacks that show it. Its ids belong to the
 * tables that it is handed over with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "profile/ids.h"

#define NO_EXIT_CODE (-1)

enum incident_kind {
    INCIDENT_DEATH,
    INCIDENT_STALL,
    INCIDENT_DEADLOCK,
    INCIDENT_KIND_COUNT,
};

struct incident_thread {
    uint32_t pid, tid; /* a deadlock may span processes */
    string_id name;
    stack_id stack;   /* without root frames; 0 when it is unknown */
    labels_id labels; /* of its request */
    uint32_t holder;  /* in a deadlock: the thread that has what it waits for */
    string_id lock;   /* what that is, in words */
    bool is_culprit;  /* in a death: it faulted, or the signal came to it */
};

struct death {
    int signal;    /* that ended it, or that it handled just before it exited; else 0 */
    int exit_code; /* or NO_EXIT_CODE */
    bool is_oom;
    uint32_t sender; /* 0 when it is unknown, the kernel, or in a namespace that pybpf cannot see */
    string_id sender_name;
    string_id missing; /* what could not be known, and why; empty when nothing is */
    uint64_t rss;      /* in bytes, as the signal came; 0 when unknown */
};

enum stall_cause {
    STALL_COMPUTING,
    STALL_BLOCKING,
    STALL_GC,
    STALL_GIL,
    STALL_STARVED,
    STALL_CAUSE_COUNT,
};

/* The incident's one thread is the loop's. */
struct stall {
    uint64_t length;
    enum stall_cause cause;
    string_id task;  /* its name; empty for a plain callback */
    bool is_ongoing; /* it had not ended when it was reported */
};

struct incident {
    enum incident_kind kind;
    uint64_t time;                   /* of its start, by clock_now() */
    uint64_t time_unix;              /* the same moment, in nanoseconds since 1970 */
    origin_id origin;                /* the process and its labels, and those of the request */
    struct incident_thread *threads; /* array; the most telling first */
    union {
        struct death death;
        struct stall stall;
    };
};

void incident_deinit(struct incident *incident);
/* Frees an array of them. */
void incidents_free(struct incident **incidents);

/* "death", "stall" or "deadlock". */
const char *incident_kind_name(enum incident_kind kind);
/* "computing", "blocking", "gc", "gil" or "starved". */
const char *stall_cause_name(enum stall_cause cause);
