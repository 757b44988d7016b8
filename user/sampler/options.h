/* What to sample, and how. Lists are arrays (base/array.h); the sampler borrows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/choice.h"
#include "targets/spec.h"
#include "unwind/options.h"

#define RATE_DEFAULT 100
#define RATE_MAX 50000

struct sampler_options {
    enum sampler_choice choice;
    bool allow_unsafe_kernel;
    uint32_t rate;

    bool idle;             /* count every thread by the clock, running or not */
    bool tasks;            /* with `idle`: count each suspended asyncio task like a thread */
    bool tasks_as_threads; /* with `tasks`: without their loops' frames and sleep */
    bool states;           /* with `idle`: end the stack of a waiting thread in what it waits for */
    bool split_io;         /* with `states`: name the peer or file of a wait for I/O */
    bool minds_quotas;     /* measure how CPU quotas throttle the targets' cgroups */
    bool gil_only;         /* keep only the holder of the GIL */
    bool python_only;      /* leave out the time of threads while they have no Python frame */
    bool child_programs;   /* count the CPU time of descendants that are not Python */
    bool minds_unfollowed; /* measure that of descendants that are not followed */
    bool no_workers;       /* put no native thread's time below the Python call that it serves */
    bool tell_gils_apart;  /* with `idle`: say which GIL each sample is under */
    bool time_gil_waits;   /* with `idle`, under BPF */
    bool ignores_deaths;   /* report none */
    bool incidents_only;   /* no sink wants samples, so none need be made */
    uint64_t stall;        /* report event loops' stalls from this length on; 0 for none */
    const char **threads;  /* keep only these: tids, idents or names */

    struct unwind_options unwind;
    bool thread_frames;  /* put a frame that names the thread under each stack */
    bool process_frames; /* and frames that name the process and its profiled ancestors */
    bool label_frames;   /* and, under those, one for each label of the request */
    bool keep_threads;   /* fill in the thread's fields of each origin */
    const char **labels; /* "KEY=VALUE", for every origin, beside the built-in ones */
};
