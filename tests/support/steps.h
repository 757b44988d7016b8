/* Keeping a target in step with the pybpf that records it with BPF. */
#pragma once

#include "support/recording.h"

/* Lets the target go on until it says "step NUMBER", and then waits until pybpf has dealt with
 * every snapshot that had new code in it. */
void run_step(struct process *target, int number, const struct recording *recording);
/* Lets the target run to its end while pybpf is suspended, so that only snapshots can name it. */
void finish_unseen(struct process *target, const struct recording *recording);
