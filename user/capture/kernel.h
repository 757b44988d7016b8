/* Kernels on which reading user memory from a timer interrupt can lock up the host. */
#pragma once

#include "base/error.h"

/* Takes the `release` and `version` of uname. */
bool kernel_is_safe(const char *release, const char *version, struct error *err);
bool running_kernel_is_safe(struct error *err);
