/* Finds the processes whose heaps are wanted, and takes one look at one of them. */
#pragma once

#include "elf/core.h"
#include "heap/census.h"
#include "targets/spec.h"

struct heap_source {
    pid_t pid;
    pid_t parent;   /* 0 unless it was found as that one's descendant */
    bool is_fork;   /* it began with a copy of its parent's heap */
    uint64_t birth; /* as procfs_birth; 0 in a core */
    char *title;    /* holds no arguments */
    struct py_runtime runtime;
    struct core *core; /* NULL for a live process */
};

/* These give an array, in which parents come first. It is NULL when there is none, and `err` then
 * says why. `problems` is an array, and gains the reasons why some are missing or incomplete. */
struct heap_source *heap_sources_find(const struct target_spec *spec, struct error **problems,
                                      struct error *err);
struct heap_source *heap_sources_of_core(const char *path, const struct py_version *forced,
                                         struct error **problems, struct error *err);
void heap_sources_free(struct heap_source **sources);

/* Whether the process that had this id and birth still runs. */
bool heap_source_is_alive(pid_t pid, uint64_t birth);

struct heap_look {
    struct census census;
    uint64_t image;             /* changes with an exec */
    uint64_t pss, private_size; /* as the kernel counts them; 0 in a core */
};

/* As in struct census_request. It runs on a worker, which may outlive the call. */
typedef bool heap_progress(void *context, struct census_sum counted);

/* Fills a zeroed look. Fails with ESRCH if the process has gone, or ETIMEDOUT if a read blocks. */
bool heap_look_take(struct heap_look *look, const struct heap_source *source,
                    heap_progress *progress, struct error *err);
void heap_look_deinit(struct heap_look *look);
