/* A small host to profile: tests/targets/worker.py, cgroups and containers. Call
 * pid_namespace_enter first. */
#pragma once

#include "support/test.h"

/* Has a worker obey `command`, and waits until it has. */
void worker_do(struct process *worker, const char *command);

/* Makes a cgroup inside one of the test's own, and gives its folder. The test needs
 * `.fini = cgroups_remove`. */
const char *cgroup_make(const char *name);
void cgroups_remove(void);
struct process *worker_start_in_cgroup(const char *folder);
/* The worker is /contained/app.py there. Without `own_pids` it has only its own mounts and root. */
struct process *worker_start_in_container(const struct python *python, bool own_pids);
