/* Routes what the ring and the targets report to the parts of the BPF source that count it. */
#pragma once

#include "sampler/cpu_clock.h"
#include "sampler/deaths.h"
#include "sampler/missed_children.h"
#include "sampler/source.h"
#include "sampler/spell_news.h"
#include "sampler/throttle.h"
#include "sampler/wall_clock.h"

struct bpf_source {
    struct source source;
    struct targets *targets;
    struct recorder *recorder;
    struct bpf_capture *capture;
    bool idle;
    bool counts_time; /* false when only incidents are wanted */
    bool finds_stalls;
    struct wall_clock wall; /* when idle */
    struct cpu_clock cpu;   /* otherwise */
    struct throttle throttle;
    struct spell_news spells;
    struct missed_children missed;
    struct last_words_table last_words;
    uint64_t started_at; /* 0 before */
    bool has_told_of_crowd;
    uint64_t upkeep_due, recount_due;
    struct capture_counters counted;
    pid_t *doubtful; /* array: processes of whose exit no event may tell */
};

/* Attaches to the targets, and follows their lives. */
void bpf_events_attach(struct bpf_source *self);
void bpf_events_on_snapshot(void *context, const struct snapshot *snapshot);
void bpf_events_on_event(void *context, const struct process_event *event);
void bpf_events_publish_gil_news(struct bpf_source *self, struct process *process);
/* A tick cannot tell a thread that its search did not reach from one that runs no Python. */
void bpf_events_check_for_crowd(struct bpf_source *self, const struct process *process);
void bpf_events_forget(struct bpf_source *self, pid_t pid, uint64_t now);
/* After events were lost, nothing that we know of any process is certain. */
void bpf_events_start_over(struct bpf_source *self, uint64_t now);
