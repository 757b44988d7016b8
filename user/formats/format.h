/* The output formats. The table of them is in run/formats.h. */
#pragma once

#include <stdio.h>

#include "analysis/costs.h"
#include "base/error.h"
#include "profile/profile.h"

struct comparison;
struct window;
struct source_text;

struct format_options {
    bool name_processes; /* several processes were profiled: say which each thread belongs to */
    bool show_idle;      /* for pyflame: ticks without a sample are written as "(idle)" */
    struct table_options table; /* for text */
    /* For html, arrays or NULL: the spans of the stored profiles that were merged, and code. */
    const struct window *windows;
    const struct source_text *sources;
    const struct presence *presence; /* of those profiles, or NULL */
    /* For pprof, likewise, and borrowed. */
    struct provenance provenance;
    const struct lifetime *lifetimes; /* array, by stack */
    const char *comment;              /* one more, or NULL */
};

/* A failed write to `out` is the caller's to find. */
typedef bool format_writer(const struct profile *profile, const struct format_options *options,
                           FILE *out, struct error *err);

struct format {
    const char *name;       /* for -f */
    const char *extension;  /* of a default file name, without the dot */
    const char *endings[4]; /* of the paths that choose it; a NULL follows the last */
    const char *what;       /* "flamegraph data", as in "Wrote ... to" */
    const char *hint;       /* how to view it, or NULL */
    bool timeline;          /* needs profile_keep_timeline, and threads kept apart */
    bool live_only;         /* needs the time of each sample, which stored profiles lack */
    bool has_labels;        /* or else root frames must stand for those of a request */
    bool binary;            /* unfit for a terminal */
    format_writer *write;
};

format_writer write_chrometrace, write_flamegraph, write_perf_script, write_pprof, write_raw,
    write_speedscope, write_text;

/* pyflame's folded and flame chart outputs, in which a frame is FILE:FUNCTION:LINE. */
extern const struct format pyflame_folded, pyflame_chart;

/* A failed write to `out` is the caller's to find here too. */
typedef void diff_writer(const struct comparison *comparison, FILE *out);

diff_writer write_diff_table, write_diff_json, write_diff_flamegraph;
