/* Cgroups with a CPU quota, in whichever hierarchy has that controller. The test needs
 * `.fini = quota_remove`. */
#pragma once

#include "support/process.h"

/* Moves the process to a new cgroup, whose parent may use that many milliseconds in each 100. */
void quota_impose(struct process *process, int milliseconds);
/* The parent, as /proc/PID/cgroup spells it. */
const char *quota_cgroup(void);
/* By the parent's cpu.stat. */
double quota_throttled_seconds(void);
double quota_periods(void);
void quota_remove(void);
