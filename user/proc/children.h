/* The children that a process waits for, and those that it has not waited for. */
#pragma once

#include <sys/types.h>

#include "snapshot.h"

struct awaited_children {
    pid_t *pids; /* array, as we see them */
    bool is_any; /* the call names none, and would take any of these */
};

/* Empty unless the call is wait4 or waitid, and for one that waits for a process group. */
struct awaited_children children_awaited(pid_t pid, pid_t tid, const struct system_call *call);
/* The process that a thread's descriptor stands for, if it is a pidfd; else 0. */
pid_t child_of_pidfd(pid_t tid, int fd);

/* Whether it only waits to be reaped. `status` is as wait() would give it, or -1 when hidden. */
bool child_is_dead(pid_t child, int *status);
