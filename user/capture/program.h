/* Sizes the BPF programs' maps for a run, loads the programs that it needs, and attaches its hooks.
 */
#pragma once

#include "capture/bpf_options.h"

struct sampler_bpf;

/* Has libbpf speak only when pybpf is verbose. */
void program_log_libbpf(void);
/* NULL, with errno set, on failure. Adds to the array `side_hooks` the descriptors of the hooks that
 * the skeleton does not hold, also then. */
struct sampler_bpf *program_load(const struct bpf_capture_options *options, int **side_hooks);
