/* What Kubernetes calls a process's container. The names are in those of the kubelet's logs and
 * mounts. The host name is not used: a pod may choose that, or have the node's. */
#pragma once

#include <sys/types.h>

#define DNS_LABEL_MOST 63
#define DNS_NAME_MOST 253

/* Each is "" when it is not known. */
struct pod {
    char name[DNS_NAME_MOST + 1];
    char namespace[DNS_LABEL_MOST + 1];
    char container[DNS_LABEL_MOST + 1];
};

/* `id` is the container's, or NULL, and `cgroups` is as in /proc/PID/cgroup. For a job, since it
 * waits for the node's disk. */
struct pod pod_read(pid_t pid, const char *id, const char *cgroups);
