/* For answers that are known only when a thread gets a CPU as soon as it wants one. */
#pragma once

#include "support/process.h"

/* A target that outranks other work, and that the GIL keeps to one core. Waits until no other test
 * has one. */
const struct process_options *foremost_target(void);
/* A pybpf that outranks such a target too. */
extern const struct process_options foremost_pybpf;
