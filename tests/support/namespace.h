/* A PID namespace of the test's own, in which pybpf can see no stranger's process. */
#pragma once

#include <sys/types.h>

/* Processes started from now on live in a new PID namespace, with its own /proc. The test itself
 * stays outside. Needs root. */
void pid_namespace_enter(void);
/* Processes started from now on are outside again. Those inside run on. */
void pid_namespace_leave(void);

/* fork(), into the namespace if one was entered. The child is killed when the test ends. */
pid_t fork_for_test(void);
