/* What must be known of the running kernel before the BPF programs are loaded. */
#pragma once

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* On some, the sampler can lock up the host. The first takes the `release` and `version` of uname.
 */
bool kernel_is_safe(const char *release, const char *version, struct error *err);
bool running_kernel_is_safe(struct error *err);
/* A descriptor of a small BTF file with just the types that the programs use, or -1. */
int kernel_types_extract(void);
/* The same, but quicker, for a program that only finds a task by its id and reads it. */
int kernel_types_extract_tasks(void);
/* Of the struct `name`. `types` is what kernel_types_extract gave. */
bool kernel_types_have_field(int types, const char *name, const char *field);
