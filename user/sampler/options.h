/* What to sample, and how. Lists are arrays (base/array.h); the sampler borrows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "cpython/runtime.h"

#define RATE_DEFAULT 100
#define RATE_MAX 50000

struct target_spec {
    pid_t *pids;
    pid_t launched; /* a child of ours that is yet to exec; 0 when there is none */
    bool subprocesses;
    /* Every process that passes all of the filters that are set. */
    bool all;
    const char *cgroup;
    const char *container;
    const char *match;
    struct py_version python_version; /* overrides detection unless its major is 0 */
};

static inline bool target_spec_is_wide(const struct target_spec *spec)
{
    return spec->all || spec->cgroup || spec->container || spec->match;
}

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_BPF,
    SAMPLER_POLL,
    SAMPLER_PTRACE,
};

/* How frames are spelled. */
struct naming {
    bool function_lines; /* a function's first line in place of the current one */
    bool no_lines;
    bool full_filenames;
    bool bare_names;
};

struct sampler_options {
    enum sampler_choice choice;
    bool allow_unsafe_kernel;
    uint32_t rate;

    bool idle;            /* count every thread by the clock, running or not */
    bool states;          /* with `idle`: end the stack of a waiting thread in what it waits for */
    bool gil_only;        /* keep only the holder of the GIL */
    bool tell_gils_apart; /* with `idle`: say which GIL each sample is under */
    bool time_gil_waits;  /* with `idle`, under BPF */
    const char **threads; /* keep only these: tids, idents or names */

    bool native;
    bool native_all;
    bool keep_cpython_evals;
    bool kernel;

    struct naming naming;
    bool thread_frames;  /* put a frame that names the thread under each stack */
    bool process_frames; /* and frames that name the process and its profiled ancestors */
    bool keep_threads;   /* fill in the thread's fields of each origin */
    const char **labels; /* "KEY=VALUE", for every origin, beside the built-in ones */
};
