/* What `ps` prints. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* A text is "" when it is not known. */
struct listed_process {
    pid_t pid, namespace_pid, parent_pid;
    uint64_t birth;
    uid_t uid;
    bool has_rank;
    uint32_t rank;
    uint64_t rss, peak_rss; /* in bytes */
    bool has_change;
    int64_t rss_change;
    const char *python, *container, *service, *comm;
    const char *app, *pod, *namespace, *container_name;
    char *user, *command_line;
};

/* `processes` is an array. */
void write_process_table(const struct listed_process *processes, FILE *out);
void write_process_json(const struct listed_process *processes, FILE *out);
