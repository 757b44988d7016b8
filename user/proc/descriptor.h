/* What a process's file descriptors lead to. */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"

/* Remembers a process's sockets, since listing them is slow. */
struct descriptors;

struct descriptors *descriptors_create(pid_t pid);
void descriptors_destroy(struct descriptors *descriptors);
DEFINE_CLEANUP(struct descriptors, descriptors_destroy)

/* A path, "pipe:[1234]", "tcp 127.0.0.1:40000 -> 127.0.0.1:5432", "unix /run/app.sock" or the like,
 * as a new string. NULL when the descriptor is closed or hidden. */
char *descriptor_describe(struct descriptors *descriptors, pid_t tid, int fd);
