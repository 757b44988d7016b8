/* The kernel types that differ by CPU: AArch64. */
#pragma once

struct thread_struct {
    struct {
        unsigned long tp_value;
    } uw;
};

struct pt_regs {
    __u64 orig_x0;
};
