/* The table of output formats. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "profile/lifetime.h"
#include "profile/profile.h"

struct slice;
struct source_text;

struct format_options {
    bool name_processes; /* several processes were profiled: say which each thread belongs to */
    /* For html, arrays or NULL: the spans of the stored profiles that were merged, and code. */
    const struct slice *windows;
    const struct source_text *sources;
    /* For pprof, likewise, and borrowed. */
    struct provenance provenance;
    const struct lifetime *lifetimes; /* array, by stack */
};

struct format {
    const char *name;      /* for -f */
    const char *extension; /* of a default file name, without the dot */
    const char *what;      /* "flamegraph data", as in "Wrote ... to" */
    const char *hint;      /* how to view it, or NULL */
    bool timeline;         /* needs profile_keep_timeline, and threads kept apart */
    bool binary;           /* unfit for a terminal */
    /* A failed write to `out` is the caller's to find. */
    bool (*write)(const struct profile *profile, const struct format_options *options, FILE *out,
                  struct error *err);
};

/* The first is the default of `record`. NULL past the last. */
const struct format *format_at(size_t index);
/* In any case. NULL when there is none. */
const struct format *format_named(const char *name);
/* NULL unless the ending of `path` names one format. */
const struct format *format_for_path(const char *path);
/* Whether it can do without the time of each sample, which stored profiles lack. */
bool format_suits_stored(const struct format *format);
