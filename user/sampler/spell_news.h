/* Finds stalls under BPF, which follows the spells and sends news of the few that matter. Here the
 * waits that it did not copy are read, and it is told what each thread's stacks have shown. */
#pragma once

#include "capture/bpf.h"
#include "capture/last_runs.h"
#include "sampler/stepper.h"

struct spell_news {
    struct recorder *recorder;
    struct bpf_capture *capture;
    struct map threads; /* tid -> struct spell_thread */
    struct map watched; /* those of them that a round has to visit */
    struct reader reader;
    struct last_runs runs; /* loaded for the first loop that is found stuck */
    bool has_tried_runs;
    uint64_t due; /* of the next round */
    bool has_told_of_loss;
};

void spell_news_init(struct spell_news *news, struct recorder *recorder,
                     struct bpf_capture *capture);
void spell_news_deinit(struct spell_news *news);
void spell_news_move(struct spell_news *news, struct copier *copier);

/* Looks for loops that are stuck already. BPF must be following the process by now. */
void spell_news_on_found(struct spell_news *news, struct process *process);
void spell_news_on_lost(struct spell_news *news, const struct process *process, uint64_t time);
void spell_news_on_event(struct spell_news *news, struct process *process,
                         const struct spell_event *event);
void spell_news_on_snapshot(struct spell_news *news, const struct snapshot *snapshot);

/* The ring must have been drained since `now`. */
void spell_news_round(struct spell_news *news, uint64_t now);
/* Likewise. Reports the stalls that are going on. */
void spell_news_finish(struct spell_news *news, uint64_t now);
