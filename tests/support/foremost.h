/* For answers that are known only when a thread gets a CPU as soon as it wants one. A real-time
 * thread can keep another test's process, or the kernel's own threads, waiting for most of a
 * second, so both of these wait until the test is alone. */
#pragma once

#include "support/process.h"

/* A target that outranks other work, and that the GIL keeps to one core. */
const struct process_options *foremost_target(void);
/* A pybpf that outranks such a target too. */
const struct process_options *foremost_pybpf(void);
