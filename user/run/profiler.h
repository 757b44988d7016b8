/* A session that makes one profile, as those of `record`, `gil` and `pyflame` do: open, start,
 * advance until that says no, stop, write, finish. */
#pragma once

#include "run/result.h"
#include "run/session.h"

/* Starts with its first two members set, and owns the profile. */
struct profiler {
    const struct session_config *config;
    struct profile *profile;
    struct job_streams streams;
    struct output *output; /* NULL until it is opened */
    struct session *session;
    enum session_event event; /* the last */
    int status;
};

void profiler_deinit(struct profiler *profiler);

/* As result_open. Without a `path`, makes up a new one in the working directory. */
bool profiler_open(struct profiler *profiler, const char *path, const struct format *format,
                   struct error *err);
bool profiler_start(struct profiler *profiler, struct sink sink, struct error *err);

/* Samples until `deadline`, and says whether to go on. It ends early when the timeline can no
 * longer be spooled. */
bool profiler_advance(struct profiler *profiler, uint64_t deadline);

/* These print their errors, and keep them in mind for the exit status. The first says whether there
 * is anything to write. */
bool profiler_stop(struct profiler *profiler);
bool profiler_write(struct profiler *profiler, const struct format *format,
                    const struct format_options *how);
/* Gives false. */
bool profiler_fail(struct profiler *profiler, const struct error *err);
/* As session_finish. */
int profiler_finish(struct profiler *profiler);
