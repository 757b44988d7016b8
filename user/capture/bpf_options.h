/* What a capture by BPF is to do. */
#pragma once

#include "capture/placement.h"
#include "copy_program.h"
#include "protocol.h"

struct bpf_capture_options {
    const struct copy_program *program; /* or NULL */
    const uint8_t *descriptor_places;   /* by system call, for a RANGE_DESCRIPTOR; or NULL */
    uint32_t rate;
    uint32_t brief_wait; /* with track_threads: longer waits end in a RECORD_WAIT_ENDED */
    uint32_t copy;       /* enum copy_flags */
    uint32_t processes;  /* the most that will be watched at once */
    uint32_t threads;    /* how many are wanted, if that is known */
    uint64_t stall;      /* send RECORD_SPELL for stalls from this length on; 0 for none */
    bool skips_samples;  /* a tick takes a snapshot only for a stall */
    bool allow_unsafe_kernel;
    bool follow_children;
    bool follow_exits;        /* send RECORD_EXIT_TICK and RECORD_REAPED */
    bool counts_programs;     /* send RECORD_EXEC_NAMES, and a SNAPSHOT_AT_FORK */
    bool reports_deaths;      /* send RECORD_LAST_WORDS, RECORD_DELIVERY and RECORD_DEATH */
    bool watch_all;           /* also the children of processes that are not watched */
    bool track_threads;       /* keep a clock for each, by a scheduler hook */
    bool time_gil_waits;      /* with that: report each wait as a RECORD_GIL_WAIT */
    bool tells_throttling;    /* with track_threads: there is ACTIVITY_THROTTLED */
    bool wake_for_threads;    /* make the descriptor readable when a new thread is sampled */
    bool wake_always;         /* or at every record */
    struct audience audience; /* for bpf_capture_enable_ticks */

    /* What these are given lasts only for the call. `on_event` may be NULL, and then execs and
     * exits are not hooked. */
    void (*on_snapshot)(void *context, const struct snapshot *snapshot);
    void (*on_event)(void *context, const struct process_event *event);
    void *context;
};
