/* Writes pprof files that hold everything in a profile but its timeline.
 *
 * Values are samples/count, then cpu, wall or gil_wait in nanoseconds. A frame is a location with
 * one line, and its address is the frame's offset. Frames without a binary share the mapping
 * PPROF_PYTHON_MAPPING. A fact of profile_info that pprof has no field for is a comment
 * "pybpf.KEY=VALUE", as docs/formats.md lists them.
 * Comments and labels whose value is zero or empty are left out.
 */
#pragma once

#include <stdio.h>

#include "profile/lifetime.h"
#include "profile/profile.h"

#define PPROF_PYTHON_MAPPING "[python]"
#define PPROF_COMMENT_PREFIX "pybpf."
/* Numeric labels. */
#define PPROF_LABEL_PID "pid"
#define PPROF_LABEL_TID "tid"
#define PPROF_LABEL_IDENT "thread_ident"
/* String labels. An origin's own label with one of these keys wins. */
#define PPROF_LABEL_THREAD_NAME "thread_name"
#define PPROF_LABEL_STATE "thread_state" /* by thread_state_name; absent for THREAD_RUNNING */

/* A zeroed struct writes everything, compressed. */
struct pprof_options {
    bool omit_title;
    bool omit_ids; /* pid, tid, ident and thread name */
    bool omit_states;
    bool uncompressed;
    /* A slice of profile_totals, for servers that limit a profile's size. A limit of 0 is none.
     * Only the slice that starts at 0 carries the losses. */
    size_t first_sample;
    size_t sample_limit;
    const char *const *comments; /* more of them, up to a NULL */
    struct provenance provenance;
    const struct lifetime *lifetimes; /* array, by stack */
};

/* A failed write to `out` is the caller's to find. */
void pprof_write(const struct profile *profile, const struct pprof_options *options, FILE *out);
