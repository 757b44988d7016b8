/* Decides which Python thread a native thread works for, from what BPF copied at its tick. */
#pragma once

#include "sampler/call_sites.h"

/* What a worker was doing at a tick. The pointers last until `callers` are next called. */
struct errand {
    const struct snapshot *caller; /* NULL when there is none, or no telling which */
    const char *library;
    struct site_claim
        unproved; /* unless its library is 0, the errand holds only if this is borne out */
};

struct callers;

/* Takes over `libraries`. */
struct callers *callers_create(struct libraries *libraries);
void callers_destroy(struct callers *callers);
/* Call it a few times a second. */
void callers_trim(struct callers *callers, uint64_t now);
/* As soon as the process is known to have workers. */
void callers_expect(struct callers *callers, struct process *process);

/* For a snapshot with SNAPSHOT_IS_LOOK, with SNAPSHOT_BESIDE_WORKERS and with SNAPSHOT_OF_WORKER.
 */
void callers_on_look(struct callers *callers, struct process *process, const struct snapshot *look);
void callers_on_tick(struct callers *callers, struct process *process, const struct snapshot *tick);
struct errand callers_find(struct callers *callers, struct process *process,
                           const struct snapshot *tick);

bool callers_bear_out(const struct callers *callers, struct site_claim claim);
