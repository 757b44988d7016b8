/* Which processes --all, --cgroup, --container and --match mean. Nothing here reads their memory.
 */
#pragma once

#include "base/cleanup.h"
#include "sampler/options.h"

struct selection;

/* Fails on a bad pattern, or a cgroup that does not exist. Borrows `spec`. */
struct selection *selection_create(const struct target_spec *spec, struct error *err);
void selection_destroy(struct selection *selection);
DEFINE_CLEANUP(struct selection, selection_destroy)

bool selection_admits(const struct selection *selection, pid_t pid);
/* An array of the processes that it admits now, Python or not. */
pid_t *selection_list(const struct selection *selection);

/* Whether the text of /proc/PID/cgroup puts a process in `path` or below it. `controller` is "" for
 * the unified hierarchy, and NULL for any. */
bool cgroups_include(const char *cgroups, const char *controller, const char *path);
