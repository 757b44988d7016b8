/* Short file names, as py-spy shows them: a file's name with the Python packages that it lies in.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

struct short_paths;

struct short_paths *short_paths_create(void);
void short_paths_destroy(struct short_paths *paths);
DEFINE_CLEANUP(struct short_paths, short_paths_destroy)

/* Gives a pointer into `path`. Packages are looked for in the process's own root and working
 * directory; in ours when it has exited, or `pid` is 0. */
const char *short_path(struct short_paths *paths, pid_t pid, const char *path);
