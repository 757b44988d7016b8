/* For how long each thread has been in the wait that its stack shows. */
#pragma once

#include <pthread.h>

#include "capture/last_runs.h"
#include "dump/dumper.h"

struct sleeper_place {
    struct dumpee *dumpee;
    size_t index;
};

/* It must not move once it is started. */
struct wait_timer {
    struct last_runs runs;
    bool allow_unsafe_kernel;
    bool is_wanted;
    bool is_loading; /* on `loader` */
    pthread_t loader;
    struct error failure;
    struct sleeper_place *postponed; /* array: seen while it was loading */
};

/* Loads BPF on another thread, so that this costs no time while the targets are found and their
 * sleepers read. */
void wait_timer_start(struct wait_timer *timer, const struct dump_request *request);
/* Measures what was postponed. It comes before any other use of libbpf, which is for one thread at
 * a time. */
void wait_timer_catch_up(struct wait_timer *timer, struct dump *dump);
void wait_timer_deinit(struct wait_timer *timer);

/* For a thread that has just been seen asleep. */
void wait_timer_measure(struct wait_timer *timer, struct dump *dump, struct dumpee *dumpee,
                        size_t index);
/* Without lengths, a second look after a pause still tells which waits are brief. */
void waits_look_again(struct dumper *dumper);
