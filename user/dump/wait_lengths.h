/* For how long each thread has been in the wait that its stack shows. */
#pragma once

#include "capture/last_runs.h"
#include "dump/dumper.h"

/* Start with a zeroed struct. */
struct wait_timer {
    struct last_runs runs;
    bool has_tried;
};

void wait_timer_deinit(struct wait_timer *timer);

/* Loads BPF ahead of the snapshots if a thread sleeps, so that few waits end before they are timed.
 */
void wait_timer_prepare(struct wait_timer *timer, struct dumper *dumper);
/* For a thread that has just been seen asleep. */
void wait_timer_measure(struct wait_timer *timer, struct dumper *dumper, struct dumpee *dumpee,
                        size_t index);
/* Without lengths, a second look after a pause still tells which waits are brief. */
void waits_look_again(struct dumper *dumper);
