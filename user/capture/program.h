/* Sizes the BPF programs' maps for a run, loads the programs that it needs, and attaches its hooks.
 */
#pragma once

#include "capture/bpf_options.h"
#include "capture/side_hooks.h"

/* Has libbpf speak only when pybpf is verbose. */
void program_log_libbpf(void);
/* NULL, with errno set, on failure. */
struct sampler_bpf *program_load(const struct bpf_capture_options *options,
                                 struct side_hooks *side);
