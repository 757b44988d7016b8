/* A thread's registers as ptrace and core files give them, renumbered as DWARF does. */
#pragma once

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "snapshot.h"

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

/* The kernel's own errors for a call that is to be made again: ERESTARTSYS and its like. */
#define CPU_RESTART_FIRST 512
#define CPU_RESTART_LAST 516

/* The one that the thread was taken out of, or NO_SYSCALL. A write may have done part of its work,
 * but a futex call that has a result is no wait. */
static inline struct system_call cpu_system_call(const struct user_regs_struct *set)
{
    bool is_cut_short = -set->rax >= CPU_RESTART_FIRST && -set->rax <= CPU_RESTART_LAST;
    bool is_over = set->orig_rax == SYS_futex && !is_cut_short;
    return (struct system_call){is_over ? NO_SYSCALL : (int64_t)set->orig_rax,
                                {set->rdi, set->rsi, set->rdx, set->r10}};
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

/* No register says whether the thread was in one. It was, or was about to be, if this instruction
 * is next: the kernel steps back to it when it interrupts a wait. */
#define CPU_SYSTEM_CALL_INSTRUCTION 0xd4000001

static inline struct system_call cpu_system_call(const struct user_regs_struct *set)
{
    return (struct system_call){(int64_t)set->regs[8],
                                {set->regs[0], set->regs[1], set->regs[2], set->regs[3]}};
}
#else
#error "pybpf supports x86-64 and AArch64"
#endif
