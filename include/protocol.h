/* What the BPF sampler and userspace tell each other, beside snapshots. */
#pragma once

#include "embedding.h"
#include "snapshot.h"
#include "walk_layout.h"

#define TIMED_THREADS_MOST 32768
#define SEEN_CODE_WAYS 4
#define NON_PYTHON_SLOTS 4096
#define GIL_RANGES 16
#define SPARE_CLOCKS 1024
#define THREAD_CLOCK_SLOTS (TIMED_THREADS_MOST + SPARE_CLOCKS)
#define NO_CLOCK                                                                                   \
    0xffffffff /* as the slot of a thread that was born when there was none to give                \
                */
/* Snapshots at ticks may take one part in this many of a CPU. */
#define TICK_SHARE 5

/* Fixed before loading, so that the verifier drops what is not used. */
struct capture_settings {
    __u32 copy;          /* enum copy_flags */
    __u32 pid_namespace; /* the inode of pybpf's own; 0 for the host's */
    __u32 ring_size;
    __u32 seen_code_sets;  /* a power of two */
    __u32 kept_workspaces; /* the others are borrowed */
    __u32 wait_share;      /* copies of waiting threads may take one part in this many of a CPU */
    __u32 brief_wait;      /* the end of a longer wait is always reported */
    __u8 follow_children;
    __u8 track_threads; /* keep thread clocks, and report threads' births and deaths */
    __u8 time_gil_waits;
    __u8 wake_for_threads; /* their names are wanted before they are gone */
    __u8 wake_always;
    __u8 watch_all;
    __u8 follow_exits; /* report the CPU time that a process takes to end, and its total */
    __u8 unused;
};
_Static_assert(sizeof(struct capture_settings) == 36, "shared with BPF");

struct address_range {
    __u64 start;
    __u64 end;
};

/* A watched process. The map's key is its pid as pybpf sees it. */
struct target {
    __u32 image;          /* 0 until Python is found in it; then its snapshots carry this */
    __u32 incarnation;    /* of its snapshots; differs from that of the pid's last owner */
    __u64 probe_requests; /* since its last exec */
    __u64 code_pages;     /* how many executable pages it had at the last of those */
    __u64 quiet_until;    /* no request before this */
    __u64 native_tick;    /* when a thread that runs no Python last had one */
    __u64 has_workers;    /* a RECORD_WORKERS has been sent */
    struct walk_roots roots;
    struct walk_layout layout;
    struct embedding embedding;
    struct address_range gils[GIL_RANGES]; /* a futex in here is a wait for a GIL */
};
_Static_assert(sizeof(struct target) == 664, "shared with BPF");

enum record_kind {
    RECORD_SNAPSHOT,
    RECORD_FORK, /* `other` is the parent, and `value` the child's clock, as for a thread */
    /* `other` is the program, and `value` the CPU time so far. Nothing is sampled until Python is
     * found in it. */
    RECORD_EXEC,
    RECORD_EXEC_NAMES,    /* a struct exec_names */
    RECORD_PROBE_REQUEST, /* a process that uses CPU may have a Python that is not known */
    RECORD_EXIT,        /* `value` is most of its CPU time; `other` says that its ticks end here */
    RECORD_EXIT_TICK,   /* after that, while the kernel takes it apart; `value` is its weight */
    RECORD_REAPED,      /* `value` is all the CPU time that it used */
    RECORD_THREAD_BORN, /* `other` is its tid, and `value` the slot of its clock */
    RECORD_THREAD_DIED,
    RECORD_GIL_WAIT,   /* a wait for a GIL has ended: `other` is the tid, `value` the length */
    RECORD_WAIT_ENDED, /* a struct wait_event */
    RECORD_MOVE,       /* a struct move_event */
    RECORD_WORKERS,    /* the process has busy native threads */
    RECORD_UNCOPIED,   /* a wait was not copied; those in the next UNCOPIED_PAUSE go untold */
    RECORD_LAST_WORDS, /* a snapshot of a thread that may be about to die */
    RECORD_DELIVERY,   /* a struct delivery_event */
    RECORD_DEATH,      /* a struct death_event */
    RECORD_SPELL,      /* a struct spell_event */
    /* The rest are only for the keeping of timers. */
    RECORD_OPENER,    /* a timer that ticks once has done so: `value` is its period */
    RECORD_OFFSPRING, /* `other` is the tid of a new thread or process, `value` its maker's */
    RECORD_STRAY,     /* a target has gone to the CPU `other`, which may have no timers */
    RECORD_HOTPLUG,
};

#define UNCOPIED_PAUSE 40000000

struct process_event {
    __u32 kind; /* enum record_kind */
    __u32 pid;
    __u32 other;
    union {
        __u32 image;       /* of a fork: what the child inherited */
        __u32 reaped_time; /* of an exit: that of the descendants that it waited for, in ms */
    };
    __u64 time;
    __u64 value;
};
_Static_assert(sizeof(struct process_event) == 32, "shared with BPF");

/* Waits are classed by length. The first class ends at 131 us, and each of the others but the last
 * at four times the one before. A clock has sums for the first few. */
#define FIRST_CLASS_BITS 17
#define LENGTH_CLASSES 6
#define SUMMED_CLASSES 4

static inline __u32 length_class(__u64 length)
{
    __u32 index = 0;
    for (int i = 0; i < LENGTH_CLASSES - 1; i++)
        index += length >> (FIRST_CLASS_BITS + 2 * i) != 0;
    return index;
}

/* The time in waits whose end was not reported. The sums wrap round. */
struct untold_waits {
    __u32 by_class[SUMMED_CLASSES];
};

/* A thread's wait is over. `event.other` is its tid, and `event.value` the length. */
struct wait_event {
    struct process_event event;
    __u64 spent; /* its clock's total for that activity, this wait included */
    __u32 activity;
    __u32 next; /* ACTIVITY_RUNNING, unless it now waits for a CPU, in the same place */
    struct untold_waits untold; /* its clock's, for that activity */
};
_Static_assert(sizeof(struct wait_event) == 64, "shared with BPF");

/* Where a thread's time has gone. The scheduler hook writes it; userspace reads it in place. */
struct thread_clock {
    __u32 checksum;  /* thread_clock_checksum; 0 before the first switch, and changes at each */
    __u16 activity;  /* enum activity */
    __u16 is_copied; /* a snapshot was sent as this wait began */
    __u64 since;     /* 0 before a new thread first runs, and after its end */
    __u64 spent[ACTIVITY_COUNT]; /* up to `since` */
    /* With time_gil_waits: the wait for a GIL that may still be going on. */
    __u64 gil_wait;  /* its length up to `since` */
    __u32 gil_ran;   /* time on a CPU since its last sleep */
    __u32 gil_futex; /* the low half of the address that it sleeps on, or 0 for the GIL's mutex */
    /* The scheduler's queue, in a wait that a quota may have a part in; else 0. See quota.h. */
    __u64 queue;
    __u64 queue_throttled; /* its total when the thread joined it */
    __u64 awaited_inode;   /* if descriptors are copied: that of this wait's, or 0 */
    /* Not in the checksum: it only tells how a part of `spent` divides. */
    struct untold_waits untold[ACTIVITY_COUNT];
};
_Static_assert(sizeof(struct thread_clock) == 176, "shared with BPF");

/* A sequence lock would need barriers on AArch64, where BPF has none before Linux 5.18. So a copy
 * is checked by its content: the times only grow, and any mix of old and new gives another sum. */
static inline __u32 thread_clock_checksum(const struct thread_clock *clock)
{
    __u64 sum = clock->since;
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        sum += clock->spent[i];
    return (sum * ACTIVITY_COUNT + clock->activity) << 1 | 1;
}

/* What stands for an identity in its set of `seen_code`, which its low bits choose. */
static inline __u32 seen_code_mark(__u64 identity, __u32 unsent_names)
{
    return (identity >> 32) + unsent_names;
}

/* What the last search for a thread's state found. It is checked before every use, so threads may
 * share a slot and nothing needs removing. */
struct state_hint {
    __u64 ident;
    __u64 state;
    __u64 searched;
};

/* Counted in BPF. */
struct capture_counters {
    __u64 snapshots;     /* taken at ticks */
    __u64 snapshot_time; /* what those cost */
    __u64 sampled_time;  /* what they stand for */
    __u64 dropped_time;  /* the same, of those that found no room in the ring */
    __u64 arriving;      /* the bytes of those that are being sent now */
    __u64 events_lost;   /* process events that found no room */
    __u64 waits_lost;    /* ends of waits for a GIL, likewise */
    __u64 unwatched;     /* children that did not fit the map of targets */
    __u64 clocks_taken;  /* from the spare ones */
    __u64 untimed;       /* the lives of threads that ended with NO_CLOCK */
    __u64 spells_lost;   /* their news that found no room, and threads that found none */
};
