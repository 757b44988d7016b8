/* The processes that are being followed, through fork, exec, moves and exit, and which of them run
 * Python. The owner reports what it sees of their lives, and is told what follows from that. */
#pragma once

#include "targets/hooks.h"
#include "targets/process.h"
#include "targets/spec.h"

struct targets;

/* Borrows `spec`. With `name_lineage`, each process has its lineage. */
struct targets *targets_create(const struct target_spec *spec, bool name_lineage,
                               struct error *err);
void targets_destroy(struct targets *targets);
DEFINE_CLEANUP(struct targets, targets_destroy)

const struct target_spec *targets_spec(const struct targets *targets);
/* Whether all the processes that the spec names can be profiled, now or once they answer. */
bool targets_check(struct targets *targets, struct error *err);
/* Starts following. Each process is found before its descendants. */
void targets_attach(struct targets *targets, const struct target_hooks *hooks);

/* These three know only processes that run Python. Losing one moves the last into its place. */
size_t targets_count(const struct targets *targets);
struct process *targets_at(const struct targets *targets, size_t index);
struct process *targets_find(const struct targets *targets, pid_t pid);
/* One that has moved out of what is profiled, or NULL. A snapshot of it is no loss, but may carry
 * names that are wanted if it comes back. */
struct process *targets_find_departed(const struct targets *targets, pid_t pid);
/* A new array of all that are followed. */
pid_t *targets_pids(const struct targets *targets);
/* Whether it is followed for its own sake, with or without Python. */
bool targets_selects(const struct targets *targets, pid_t pid);
/* 0 unless it is followed as that one's descendant. */
pid_t targets_parent(const struct targets *targets, pid_t pid);
/* Of one that is followed: a new array, as in struct process_info. */
char **targets_lineage(const struct targets *targets, pid_t pid);
/* With PROBE_ALWAYS, where nothing tells of exits: false also when a stranger has got its pid. */
bool targets_is_alive(const struct targets *targets, pid_t pid);

/* With PROBE_ALWAYS and a wide spec: the last look before it was found, or else its birth. */
struct absence targets_last_absence(const struct targets *targets, pid_t pid);

/* `image` is what the child was sampled as from its birth; 0 for nothing. */
void targets_on_fork(struct targets *targets, pid_t parent_pid, pid_t pid, uint32_t image,
                     uint64_t time);
/* The next five ignore a process that is not followed. `program` is as in programs.h. */
void targets_on_exec(struct targets *targets, pid_t pid, uint32_t program, uint64_t time);
void targets_on_exit(struct targets *targets, pid_t pid, uint64_t time);
/* It is now in the cgroup `path` of that hierarchy. When `path` is "", /proc is asked. */
void targets_on_move(struct targets *targets, pid_t pid, uint32_t hierarchy, const char *path,
                     uint64_t time);
/* For when it may have exec'd unseen. */
void targets_reprobe(struct targets *targets, pid_t pid, uint64_t time);
/* Looks for Python in a process that has none, or whose embedded one has no interpreter. */
void targets_probe(struct targets *targets, pid_t pid);
/* Counts processes for which the owner had no room. */
void targets_on_overflow(struct targets *targets, uint32_t count);

uint64_t targets_probe_due(const struct targets *targets);
void targets_run_probes(struct targets *targets, uint64_t now);
/* Looks in /proc for processes that belong here and are missing. */
void targets_scan(struct targets *targets);
/* The same for a wide spec, among those born in the last second. Next to free if there are none. */
void targets_scan_young(struct targets *targets, uint64_t now);
/* Looks for what the owner cannot tell of: embedders that have turned to another Python, and with
 * PROBE_ALWAYS processes that have moved. It paces itself, so it may be called at every tick. */
void targets_review(struct targets *targets, uint64_t now);
/* Looks for processes that have set or changed their rank. It paces itself likewise. */
void targets_review_ranks(struct targets *targets, uint64_t now);
/* Makes those looks far rarer, for an owner that is to cost next to nothing. */
void targets_be_frugal(struct targets *targets);
bool targets_have_ended(const struct targets *targets, uint64_t now);

const struct targets_tally *targets_tally(const struct targets *targets);
/* False when none was skipped; else `why` says how many were, and one reason. */
bool targets_explain_skips(const struct targets *targets, struct error *why);
