/* A trace in the terms of a dump. */
#pragma once

#include "dump/dump.h"
#include "unwind/trace.h"

/* An array, in step with the trace's frames. */
struct dump_frame *spell_frames(struct dump *dump, const struct trace *trace,
                                const struct py_version *version);
/* As a caveat. */
const char *spell_verdict(enum py_verdict verdict);
/* Without `task`, which a dump shows in its own way. */
labels_id spell_labels(struct dump *dump, const struct trace *trace);
