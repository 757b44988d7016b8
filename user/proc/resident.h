/* How much memory a process has resident. It takes none of the process's locks. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* In bytes; 0 when it has ended. */
uint64_t resident_now(pid_t pid);
/* The most since its exec, or its fork. */
uint64_t resident_peak(pid_t pid);
