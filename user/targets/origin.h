/* What a process is part of: its service, its app, its container and its job. These become labels
 * of stored profiles, so they hold no argument but a script's or a module's name. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "targets/app.h"
#include "targets/pod.h"
#include "targets/rank.h"

/* The strings are never NULL once read. */
struct process_origin {
    char *comm;
    char *service;    /* the systemd unit, else the script or module, else `comm` */
    char *container;  /* "" outside one */
    struct rank rank; /* process_origin_read leaves this to rank_watch.h */
    /* What the service and the container are made from. */
    char *cgroups;   /* as process_cgroups gives it */
    char *script;    /* or the module; else `comm` */
    char *namespace; /* as process_namespace gives it */
    /* process_origin_read leaves these to search.h. */
    struct app app;
    struct pod pod;
};

void process_origin_read(struct process_origin *origin, pid_t pid);
/* For a process that is now in `cgroups`. It need not be alive any more. In another container, its
 * pod is not known. */
void process_origin_move(struct process_origin *origin, const char *cgroups);
bool process_origin_has_same_labels(const struct process_origin *a, const struct process_origin *b);
void process_origin_copy(struct process_origin *to, const struct process_origin *from);
void process_origin_deinit(struct process_origin *origin);

/* Whether it is in another PID namespace. */
bool process_has_own_pids(pid_t pid);

/* The text of /proc/PID/cgroup, or "". This and the rest give new strings. */
char *process_cgroups(pid_t pid);
/* The same from a thread that has not ended, since the kernel moves no other. NULL when that is
 * `known`, or there is no such thread. */
char *process_cgroups_if_changed(pid_t pid, const char *known);
/* That text after a move within one hierarchy, to a path as the kernel's tracepoints spell it. NULL
 * when we would see another path, from within a cgroup namespace. */
char *cgroups_after_move(const char *cgroups, uint32_t hierarchy, const char *path);
/* "ns-" and the number of its PID namespace, if that is not ours, or of its mount namespace, if
 * that gives it another root than ours and than PID 1's. Else "". It names a container whose cgroup
 * does not. */
char *process_namespace(pid_t pid);

/* As pod_read. */
struct pod process_pod(pid_t pid, const char *cgroups);

/* The program and its script or module, as in "python3 app.py". */
char *process_title(const struct process_origin *origin, pid_t pid);

/* NULL when there is none. */
char *unit_from_cgroups(const char *cgroups);
char *container_from_cgroups(const char *cgroups);
/* `arguments` is as in /proc/PID/cmdline, with a NUL after its `size` bytes. */
char *script_from_arguments(const char *arguments, size_t size);

/* How much of a container's id is shown. */
#define CONTAINER_SHOWN_LENGTH 12
