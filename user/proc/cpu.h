/* A thread's registers as ptrace and core files give them, renumbered as DWARF does. */
#pragma once

#include <elf.h>
#include <string.h>
#include <sys/user.h>

#include "registers.h"

#if defined(__x86_64__)
#define CPU_ELF_MACHINE EM_X86_64
#define CPU_THREAD_POINTER(set) ((set)->fs_base)

static inline struct user_registers cpu_registers(const struct user_regs_struct *set)
{
    return (struct user_registers){
        .ip = set->rip,
        .known = UINT16_MAX,
        .value = {set->rax, set->rdx, set->rcx, set->rbx, set->rsi, set->rdi, set->rbp, set->rsp,
                  set->r8, set->r9, set->r10, set->r11, set->r12, set->r13, set->r14, set->r15},
    };
}
#elif defined(__aarch64__)
#define CPU_ELF_MACHINE EM_AARCH64
#define CPU_THREAD_POINTER(set) 0 /* it comes in a set of its own: NT_ARM_TLS */

static inline struct user_registers cpu_registers(const struct user_regs_struct *set)
{
    struct user_registers registers = {.ip = set->pc, .known = UINT32_MAX};
    memcpy(registers.value, set->regs, sizeof(set->regs));
    registers.value[REGISTER_SP] = set->sp;
    return registers;
}
#else
#error "pybpf supports x86-64 and AArch64"
#endif
