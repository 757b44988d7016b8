/* What can be known of a death without BPF: its status, and perhaps that memory ran out. */
#pragma once

#include "proc/oom_kills.h"
#include "sampler/recorder.h"

/* Starts with its first two members set, and borrows them. */
struct poll_deaths {
    struct recorder *recorder;
    const struct target_spec *spec;
    struct oom_kills oom_kills;
    struct map mortals; /* by pid */
};

/* Every process must have been lost. */
void poll_deaths_deinit(struct poll_deaths *deaths);
void poll_deaths_on_found(struct poll_deaths *deaths, pid_t pid);
/* It has ended, and is about to be lost. */
void poll_deaths_on_exit(struct poll_deaths *deaths, struct process *process, uint64_t now);
/* For each round: notes what will be gone at a death. */
void poll_deaths_age(struct poll_deaths *deaths, uint64_t now);
void poll_deaths_on_lost(struct poll_deaths *deaths, pid_t pid);
