/* The kernel types that differ by CPU: x86-64. */
#pragma once

struct thread_struct {
    unsigned long fsbase;
};
