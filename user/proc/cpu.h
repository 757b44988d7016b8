/* A thread's registers as ptrace and core files give them. */
#pragma once

#include <elf.h>
#include <sys/user.h>

#include "registers.h"

#if defined(__x86_64__)
#define CPU_ELF_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define CPU_ELF_MACHINE EM_AARCH64
#else
#error "pybpf supports x86-64 and AArch64"
#endif

struct user_registers cpu_registers(const struct user_regs_struct *set);
/* 0 on AArch64, where it comes in a set of its own: NT_ARM_TLS. */
uint64_t cpu_thread_pointer(const struct user_regs_struct *set);
