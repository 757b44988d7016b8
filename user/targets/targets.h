/* The processes that are being followed, through fork, exec and exit, and which of them run Python.
 * A source of samples reports what it sees of their lives, and is told what follows from that. */
#pragma once

#include "targets/filter.h"
#include "targets/process.h"
#include "targets/programs.h"

/* Each function may be NULL. */
struct target_hooks {
    void *context;
    /* Called before anything is read of a process. False when there is no room for it. */
    bool (*watch)(void *context, struct process *process);
    /* It runs Python from `since` on. */
    void (*found)(void *context, struct process *process, uint64_t since, bool by_fork);
    /* It has stopped running that Python at `time`, by exec or exit. */
    void (*lost)(void *context, struct process *process, uint64_t time);
    /* Set where nothing tells when a process maps more code: it is then asked again and again. */
    bool keep_probing;
    /* Whether the execs of a program are worth hurrying for has changed. */
    void (*judged)(void *context, uint32_t program, bool is_plain);
};

struct targets {
    const struct target_spec *spec;
    struct target_hooks hooks;
    struct process_filter *filter; /* NULL unless the spec is wide */
    struct programs programs;      /* empty unless it is */
    struct binary_cache *binaries;
    bool name_ancestors;

    struct map all;     /* pid -> struct process */
    struct map pythons; /* those of them that run Python */
    uint32_t roots;
    uint32_t seen, skipped;
    uint32_t last_image;
    uint64_t probe_due;
    uint64_t last_departure;
    struct error refusal; /* the cause is "" until a process is passed over */
    char python[24];      /* of the first that was found */
    char *title;
};

/* Checks the spec, and that the processes that it names can be profiled. */
bool targets_init(struct targets *targets, const struct target_spec *spec, bool name_ancestors,
                  struct error *err);
void targets_deinit(struct targets *targets);
/* Starts following. */
void targets_attach(struct targets *targets, const struct target_hooks *hooks);

static inline struct process *targets_find(const struct targets *targets, pid_t pid)
{
    return map_get_pointer(&targets->all, pid);
}

/* `image` is what the child was sampled as from its birth; 0 for nothing. */
void targets_on_fork(struct targets *targets, pid_t parent_pid, pid_t pid, uint32_t image,
                     uint64_t time);
/* `program` is as in programs.h. */
void targets_on_exec(struct targets *targets, struct process *process, uint32_t program,
                     uint64_t time);
void targets_on_exit(struct targets *targets, struct process *process, uint64_t time);
/* Looks for Python in a process that has none so far. */
void targets_probe(struct targets *targets, struct process *process);
/* Runs the probes that were planned for `probe_due`. */
void targets_run_probes(struct targets *targets, uint64_t now);
/* Looks in /proc for processes that belong here and are missing. */
void targets_scan(struct targets *targets);
bool targets_have_ended(const struct targets *targets, uint64_t now);
