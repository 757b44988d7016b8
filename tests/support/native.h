/* Building and starting the programs in tests/targets/native/. */
#pragma once

#include "support/python.h"

/* What lies between `first` and the C function that `fifth` calls, in mixed.py. */
#define HOPS_CHAIN                                                                                 \
    "first;second;hop;hop_inlined;hop_inner;third;fourth;hop;hop_inlined;hop_inner;fifth"

/* Compiles `source` into NAME.so in the scratch folder, which it gives. It has DWARF and no frame
 * pointers, unless `flags`, which may be NULL, say otherwise. */
const char *extension_build(const struct python *python, const char *source, const char *name,
                            const char *const flags[]);
/* Builds the hops extension if it is not there yet, and starts a scenario of mixed.py. */
struct process *mixed_start(const struct python *python, const char *scenario);
/* The same on a copy of an interpreter, which `strip` has been run on with `option`. */
struct process *mixed_start_stripped(const char *version, const char *option, const char *scenario);

/* The number of the line in a target's source that holds `text`. */
int line_with(const char *target, const char *text);
/* Waits until a process sleeps in read(0, ...), and gives what /proc/PID/syscall then says. */
const char *wait_for_read(pid_t pid);
