/* What a process's file descriptors lead to. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* Remembers sockets, of any processes, since listing them is slow. A zeroed struct knows none. */
struct descriptors {
    struct map sockets;     /* inode -> description */
    struct map tables_read; /* network namespace -> how many */
};

void descriptors_deinit(struct descriptors *descriptors);

/* A path, "pipe:[1234]", "tcp 127.0.0.1:40000 -> 127.0.0.1:5432", "unix /run/app.sock" or the like,
 * as a new string. NULL when the descriptor is closed or hidden. */
char *descriptor_describe(struct descriptors *descriptors, pid_t pid, pid_t tid, int fd);
