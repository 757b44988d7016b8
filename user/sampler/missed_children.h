/* Counts as lost the CPU time of descendants whose events found the ring full. One that came and
 * went meanwhile has left only a sum in its parent's clock. */
#pragma once

#include "sampler/other_programs.h"
#include "sampler/tree_clock.h"

/* A zeroed struct does nothing. */
struct missed_children {
    struct tree_clock *clock;
    const struct other_programs *others;
    struct tree_times times; /* as last read */
    uint64_t surplus;        /* accounted for, and on no clock of the tree, as an orphan's may be */
    uint64_t lost;
};

void missed_children_start(struct missed_children *missed, const struct other_programs *others);
void missed_children_deinit(struct missed_children *missed);

void missed_children_on_found(struct missed_children *missed, pid_t pid);
void missed_children_on_exec(struct missed_children *missed, pid_t pid);
/* Call it every few seconds, and after the ring was full. */
void missed_children_read(struct missed_children *missed);
/* Call it after that, once all the time that is known of has been counted. */
void missed_children_count(struct missed_children *missed);
