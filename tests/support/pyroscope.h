/* Runs tests/targets/pyroscope_server.py, the stand-in for Pyroscope, in the scratch folder. */
#pragma once

#include "support/process.h"

struct pyroscope {
    const char *url;
    struct process *process;
};

/* With a certificate, and then its key, it speaks TLS. */
struct pyroscope pyroscope_start(const char *certificate, const char *key);
/* What `pybpf report -f raw` makes of everything that it accepted. */
const char *pyroscope_received(void);
