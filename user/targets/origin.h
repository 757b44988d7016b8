/* What a process is part of: its service and its container. These become labels of stored profiles,
 * so they never hold an argument, which could be a secret. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* The strings are never NULL once read. */
struct process_origin {
    char *comm;
    char *service;   /* the systemd unit, else the script or module, else `comm` */
    char *container; /* "" outside one */
};

void process_origin_read(struct process_origin *origin, pid_t pid);
void process_origin_copy(struct process_origin *to, const struct process_origin *from);
void process_origin_deinit(struct process_origin *origin);

/* Whether it is in another PID namespace. */
bool process_has_own_pids(pid_t pid);

/* The text of /proc/PID/cgroup, or "". This and the rest give new strings. */
char *process_cgroups(pid_t pid);
/* The id in its cgroup's name. Failing that, "ns-" and the number of its PID namespace, if that is
 * not ours, or of its mount namespace, if that gives it another root. Else "". */
char *process_container(pid_t pid, const char *cgroups);

/* The program and its script or module, as in "python3 app.py". */
char *process_title(const struct process_origin *origin, pid_t pid);

/* NULL when there is none. */
char *unit_from_cgroups(const char *cgroups);
char *container_from_cgroups(const char *cgroups);
/* `arguments` is as in /proc/PID/cmdline, with a NUL after its `size` bytes. */
char *script_from_arguments(const char *arguments, size_t size);

/* How much of a container's id is shown. */
#define CONTAINER_SHOWN_LENGTH 12
