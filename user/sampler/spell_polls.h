/* Finds stalls without BPF: each round reads the counter of every thread that has run, and takes a
 * snapshot of those whose counter stands still. */
#pragma once

#include "sampler/stepper.h"
#include "targets/targets.h"

/* Start with a zeroed struct, but for the recorder. */
struct spell_polls {
    struct recorder *recorder;
    struct map threads; /* tid -> struct polled_spell */
    struct reader reader;
};

void spell_polls_deinit(struct spell_polls *polls);
void spell_polls_move(struct spell_polls *polls, struct copier *copier);

/* Looks at the threads that the processes list. */
void spell_polls_round(struct spell_polls *polls, const struct targets *targets);
/* Reports the stalls that are going on in that process; with NULL, in all. */
void spell_polls_forget(struct spell_polls *polls, const struct process *process);
