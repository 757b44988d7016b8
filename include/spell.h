/* What BPF and userspace tell each other of stalls.
 *
 * A thread state has a counter, context_ver, that moves when the thread enters or leaves a Context
 * and when it switches greenlets: so at each step of an event loop. A *spell* is a stretch of a
 * thread's life in which the counter stands still and the thread does not sleep in its loop's poll.
 */
#pragma once

#include "protocol.h"

#define SPELL_THREADS_MOST 16384
/* The counter of a thread that has never made a step. */
#define FIRST_VERSION 1
/* A spell is looked at once it has lasted one part in this many of the shortest stall. */
#define SUSPECT_SHARE 4
/* The pause between two looks at a spell is one part in this many of its age, up to the most. */
#define LOOK_SHARE 8
#define LOOK_PAUSE_MOST 1000000000
/* After a SPELL_UNCOPIED, none follows for this long. */
#define VIGIL_LENGTH 1000000000
/* With more moves of the counter than this between them, two spells may be of different steps. */
#define JOINED_MOVES_MOST 3

/* The time between a look that saw a spell and the nearest one that did not. */
struct spell_edge {
    __u64 gap;
    __u32 moves;   /* of the counter */
    __u32 is_poll; /* at that other look, the thread left its poll or went to sleep in it */
};

/* Tells one system call from those that are made elsewhere. */
struct sleep_place {
    __u64 stack_pointer; /* 0 when the thread does not sleep */
    __u32 call;
    __u32 descriptor; /* its first argument */
};

/* A wait in which the stack was not copied. */
struct uncopied_wait {
    __u64 length;
    __u32 number; /* as `waits` counts */
    __u16 activity;
    __u16 call;
};

struct spell {
    __u64 version;     /* of the counter */
    __u64 first, last; /* when it was seen; `last` is also when the present activity began */
    __u32 waits;       /* counts the times that the thread has left the CPU */
    __u8 activity;     /* enum activity */
    __u8 is_idle;      /* in truth it is over: the thread sleeps in its poll */
    __u8 is_copied;    /* the stack of the present wait is known */
    __u8 follows_poll; /* it began as the thread was woken there */
    __u64 spent[ACTIVITY_COUNT]; /* from `first` to `last` */
    struct spell_edge opening;
    struct uncopied_wait longest;
};

enum spell_report {
    SPELL_FIRST,    /* the thread has been found; it came onto the CPU `opening.gap` ago */
    SPELL_SIGHTED,  /* a snapshot with the same time follows */
    SPELL_UNCOPIED, /* a wait has begun, and its stack was not copied */
    SPELL_ENDED,    /* at `edge` */
    SPELL_GOES_ON,  /* the same, but the next may be of the same step, and is sighted at once */
    SPELL_EXITED,   /* the thread has ended in it, or just after it */
    SPELL_KILLED,   /* in it, by a signal */
};

/* A RECORD_SPELL. `event.other` is the tid, and `event.value` the enum spell_report. */
struct spell_event {
    struct process_event event;
    __u32 key; /* of the thread in BPF's maps */
    __u32 unused;
    __u64 state; /* the PyThreadState that has the counter */
    struct sleep_place place;
    struct spell_edge edge;
    struct spell spell;
};

/* What userspace has learnt from a thread's stacks. */
struct loop_advice {
    struct sleep_place poll; /* its loop's; all 0 until it is known */
    __u64 dismissed;         /* a version under which it ran no loop */
    __u32 is_epoll;
    __u32 has_no_loop;
};

/* BPF's record of a Python thread. */
struct loop_thread {
    struct spell_event news;
    struct loop_advice advice;
    __u64 counter;  /* its address; 0 until the thread state is found */
    __u64 copy_due; /* when the spell's age calls for a snapshot; or the next search for a state */
    __u64 paid_until; /* the snapshots of waits that were taken in case they would last */
    __u64 vigil_end;
    __u64 starved_at; /* when it last had a long wait for a CPU */
    __u32 searches;
    __u32 is_told;   /* userspace knows of this spell, and so is to hear of its end */
    __u32 is_sequel; /* the spell before it may have been of the same step */
};

/* The stack pointer changes when the interpreter specialises the call, so it is the last resort. */
static inline bool is_at_poll(const struct sleep_place *place, const struct loop_advice *advice)
{
    const struct sleep_place *poll = &advice->poll;
    return place->stack_pointer && place->call == poll->call &&
           (advice->is_epoll ? place->descriptor == poll->descriptor
                             : place->stack_pointer == poll->stack_pointer);
}

static inline __u64 look_pause(__u64 age)
{
    return age / LOOK_SHARE < LOOK_PAUSE_MOST ? age / LOOK_SHARE : LOOK_PAUSE_MOST;
}
