/* What BPF tells of the end of a process. */
#pragma once

#include "protocol.h"

/* Of a process with more threads, some go without a snapshot: each has to search for its state. */
#define DYING_THREADS_MOST 1024

enum sender_kind {
    SENDER_UNKNOWN,
    SENDER_KERNEL,
    SENDER_PROCESS,
};

struct sender {
    __u32 kind; /* enum sender_kind */
    __u32 pid;  /* 0 when pybpf cannot see it */
    __u32 tid;  /* the victim's own thread that was current at the sending, or 0 */
    __s32 code; /* si_code */
    char comm[THREAD_NAME_SIZE];
};

enum delivery {
    DELIVERY_NONE,
    DELIVERY_HANDLED, /* the thread is about to run a handler */
    DELIVERY_FATAL,   /* it takes a signal that will end its process */
    DELIVERY_SWEPT,   /* its process is already ending */
    DELIVERY_EXIT,    /* no signal: it has called exit_group */
};

/* Follows the thread's RECORD_LAST_WORDS, if there was room for that, and has the same time.
 * `event.other` is the tid. `event.value` is the address of the name of the outermost frame's
 * `self`, which the snapshot has a copy of, or 0. */
struct delivery_event {
    struct process_event event;
    __u32 delivery; /* enum delivery */
    __s32 signal;
    struct sender sender;
    __s64 resident_pages; /* of the process; 0 when unknown */
};
_Static_assert(sizeof(struct delivery_event) == 80, "shared with BPF");

/* Comes just before the RECORD_EXIT. `event.other` is the wait status, and `event.value` the age of
 * the process. */
struct death_event {
    struct process_event event;
    __u32 is_oom_victim;
    __u32 is_plain_fork;
    struct sender sender; /* of a signal that ended the process as it was sent */
};
_Static_assert(sizeof(struct death_event) == 72, "shared with BPF");
