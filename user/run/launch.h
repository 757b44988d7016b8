/* A command that pybpf runs in order to profile it. */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

#define SIGNAL_STATUS_BASE 128

struct launch_config {
    char **command; /* an array with a NULL past its length; empty when nothing is launched */
    bool output_follows_command; /* -o came after the command's name, and may be the command's */
    bool hides_credentials;      /* they were given to us, and may be root's */
};

enum screen_use {
    SCREEN_UNUSED,
    SCREEN_PROGRESS, /* a line on standard error */
    SCREEN_WHOLE,    /* standard output, and the keyboard */
};

/* Which of our streams a launched command cannot simply share. */
struct job_streams {
    /* By a result. The command writes to the other stream instead. */
    bool output_is_taken, errors_are_taken;
    enum screen_use screen;
};

struct launch {
    pid_t pid;  /* 0 when there is none, or it has been reaped */
    int gate;   /* it execs when a byte comes through, and reports a failure back */
    int status; /* once reaped, as a shell would give it */
    int signal; /* that killed it, or 0 */
    int relay;  /* a socket to the process that holds its output back, or -1 */
};

#define NO_LAUNCH ((struct launch){.gate = -1, .relay = -1})

/* Forks a child that waits for launch_release, so that it can be watched from its first
 * instruction. It will run with the signal mask `mask`. */
bool launch_prepare(struct launch *launch, const struct launch_config *config,
                    struct job_streams streams, const sigset_t *mask, struct error *err);
bool launch_release(struct launch *launch, struct error *err);
/* Returns once all that it wrote so far is shown. Nothing is held back from then on. */
void launch_show_output(const struct launch *launch);
/* Whether it has ended. */
bool launch_reap(struct launch *launch);
/* Ends a child that was never released. One that was runs on, and its output is still shown. */
void launch_deinit(struct launch *launch);
