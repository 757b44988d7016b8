/* Running the real binary. */
#pragma once

#include "support/process.h"

#define START_PYBPF(...) START(pybpf_path(), __VA_ARGS__)
#define RUN_PYBPF(...) RUN(pybpf_path(), __VA_ARGS__)
#define RUN_SCRIPT(...) process_wait(START_SCRIPT(__VA_ARGS__))
#define START_SCRIPT(...) script_start(textf(__VA_ARGS__))

/* The line that ends a recording. */
struct summary {
    char sampler[16];
    long kept;
    long lost;
    long overrun; /* of those */
    long cut;
    double cpu_seconds;
};

/* $PYBPF, or the one in the build folder. */
const char *pybpf_path(void);
/* Under `make e2e-sanitized`, where its use of memory says nothing of pybpf's own. */
bool pybpf_is_sanitized(void);
/* Runs bash with pipefail in the scratch folder, which is also its TMPDIR. `pybpf`, `py-spy` and
 * `pyflame` are ours, and $PY is the default Python. */
struct process *script_start(const char *script);
struct summary summary_parse(const char *messages);
/* Asserts that pybpf gave `status` and one line on standard error, which contains `part`. */
void assert_refused(const struct process *pybpf, int status, const char *part);
/* Waits until pybpf sleeps in its event loop, which it enters once it samples. */
void wait_until_idle(const struct process *pybpf);
