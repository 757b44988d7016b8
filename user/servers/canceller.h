/* Stops a server's queries when the process that asked them is killed, as a server may go on for
 * minutes after its client has gone. */
#pragma once

#include <sys/types.h>

#include "servers/kind.h"

/* A zeroed struct is not running. */
struct canceller {
    pid_t pid;
    int lifeline;
};

/* Forks a process that calls the kind's `cancel` if this one ends before canceller_stop. Queries do
 * without one where it cannot be started. */
void canceller_start(struct canceller *canceller, const struct server *server);
void canceller_stop(struct canceller *canceller);
