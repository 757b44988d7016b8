/* A command that pybpf runs in order to profile it. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct launch {
    pid_t pid;      /* 0 when there is none, or it has been reaped */
    int gate;       /* it execs when a byte comes through, and reports a failure back */
    int status;     /* once reaped, as a shell would give it */
    FILE *captured; /* its output, if that is held back */
};

/* Forks a child that waits for launch_release, so that it can be watched from its first
 * instruction. It will run with the signal mask `mask`. */
bool launch_prepare(struct launch *launch, char *const *words, bool capture, const sigset_t *mask,
                    struct error *err);
bool launch_release(struct launch *launch, struct error *err);
/* Whether it has ended. */
bool launch_reap(struct launch *launch);
/* Shows the output that was held back. */
void launch_replay(struct launch *launch);
/* Ends a child that was never released. One that was runs on. */
void launch_deinit(struct launch *launch);
