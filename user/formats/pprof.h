/* Writes pprof files that hold everything in a profile but its timeline.
 *
 * The columns are the count and the value, named by struct measure. A frame is a location with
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

/* What a file holds beside the profile. A zeroed struct adds nothing. */
struct pprof_options {
    const char *const *comments; /* more of them, up to a NULL */
    struct provenance provenance;
    const struct lifetime *lifetimes; /* array, by stack */
};

/* A failed write to `out` is the caller's to find. */
void pprof_write(const struct profile *profile, const struct pprof_options *options, FILE *out);
