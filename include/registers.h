/* A thread's registers in user mode. */
#pragma once

#include "types.h"

#define REGISTER_COUNT 32

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define REGISTER_FP 29
#define REGISTER_SP 31
#else
#define REGISTER_FP 6
#define REGISTER_SP 7
#endif

struct user_registers {
    __u64 ip;
    __u64 known;                 /* a bit for each value that was captured; 0 when ip was not */
    __u64 value[REGISTER_COUNT]; /* by DWARF number */
};
_Static_assert(sizeof(struct user_registers) == 272, "shared with BPF");
