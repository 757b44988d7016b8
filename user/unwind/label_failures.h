/* Says why a label that was asked for does not appear.
 *
 * A path often fails for a while, as before a request is routed, and rows for other releases always
 * do. So only an owner that gives nothing at all is worth a line. */
#pragma once

#include "base/map.h"
#include "targets/process.h"
#include "unwind/frame_values.h"

enum explanation {
    EXPLAIN_SO_FAR,
    EXPLAIN_ONE_LOOK, /* at the end, where it is no news that nothing was being served */
    EXPLAIN_RECORDING,
};

/* Of a framework, or of one --label-from. */
struct owner_record {
    bool was_seen, has_value;
    bool is_certain; /* one process has failed often, and never given a value */
    bool is_told;
    pid_t pid; /* of `failure`; 0 when there is none */
    struct copied_value failure;
};

/* Starts zeroed. */
struct label_failures {
    struct owner_record owners[PROGRAM_RULES_MOST]; /* by the first rule of each owner and key */
    struct map counts;                              /* of failures, by process and owner */
};

void label_failures_note(struct label_failures *failures, const struct label_plan *plan,
                         const struct process *process, const struct frame_value *values);
void label_failures_explain(struct label_failures *failures, const struct label_plan *plan,
                            enum explanation when);
