/* How a process ended, and whether anybody needs to hear of it. */
#pragma once

#include "death_events.h"
#include "profile/incident.h"
#include "unwind/trace.h"

struct ending {
    int status; /* as wait(2) gives it */
    int signal; /* that ended it, or that it handled just before it exited; else 0 */
    struct sender sender;
    bool is_oom;
    bool is_by_python; /* the sender is a target */
    bool is_fork;      /* it has not called exec */
    uint64_t age;
};

/* False for a clean exit, and for an end that its user or its parent had in mind. */
bool ending_is_incident(const struct ending *ending);
/* Whether a thread's stack, as the process died, shows that it had been shut down in order. */
bool ending_is_orderly_in(const struct ending *ending, const struct snapshot *snapshot,
                          const struct trace *trace);
/* Without a sender's name, or what is missing. */
struct death ending_as_death(const struct ending *ending);
