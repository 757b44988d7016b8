/* Running pybpf under caps on its memory and CPU time, which kill it. They are several times what
 * it needs, and far below what it would take without the limit under test. */
#pragma once

#include "support/process.h"

#define CAP_CPU_SECONDS 30

/* It may have `mib` MiB of data. */
#define START_CAPPED(mib, ...) start_capped(mib, ARGS(__VA_ARGS__))
#define RUN_CAPPED(mib, ...) process_wait(START_CAPPED(mib, __VA_ARGS__))
struct process *start_capped(unsigned mib, const char *const arguments[]);
/* The same for a script of sh, in which "$@" is that pybpf. Waits for its end. */
struct process *run_capped_script(unsigned mib, const char *script);
