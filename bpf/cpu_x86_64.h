/* A task's user registers on x86-64. */
#pragma once

#include "current_task.h"
#include "snapshot.h"

#define SYSCALL_FUTEX 202
#define SYSCALL_EXIT_GROUP 231
#define KERNEL_STACK_SIZE 16384
#define USER_CODE_SEGMENT 0x33
#define FRED_PADDING 16 /* left free at the top with CONFIG_X86_FRED */

#define TICK_REGISTERS 21 /* the words of a tick's context that come before its period */

/* The kernel's pt_regs, whose layout ptrace fixes. */
struct saved_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp, ss;
};

static __always_inline __u64 cpu_thread_pointer(void)
{
    return CURRENT_TASK(thread.fsbase);
}

/* Of any task, as of its last context switch. */
static __always_inline __u64 cpu_saved_thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.fsbase);
}

/* Without bpf_task_pt_regs, as for another task: they are saved at the top of the kernel stack. */
static __always_inline const void *cpu_guess_saved_registers(struct task_struct *task,
                                                             __u32 page_size)
{
    const char *top = (const char *)BPF_CORE_READ(task, stack) + KERNEL_STACK_SIZE;
    const struct saved_registers *saved = (const struct saved_registers *)top - 1;
    __u16 segment = 0;
    bpf_probe_read_kernel(&segment, sizeof(segment), &saved->cs);
    return (const char *)saved - (segment == USER_CODE_SEGMENT ? 0 : FRED_PADDING);
}

static __always_inline __u64 cpu_instruction_pointer(const struct saved_registers *saved)
{
    return saved->ip;
}

static __always_inline void cpu_system_call(const struct saved_registers *saved,
                                            struct system_call *call)
{
    /* An interrupt leaves a negative number here, a page fault -1. */
    call->number = (__s64)saved->orig_ax < 0 ? NO_SYSCALL : (__s64)saved->orig_ax;
    call->arguments[0] = saved->di;
    call->arguments[1] = saved->si;
    call->arguments[2] = saved->dx;
    call->arguments[3] = saved->r10;
}

static __always_inline void cpu_user_registers(const struct saved_registers *saved,
                                               struct user_registers *registers)
{
    __u64 *value = registers->value;
    value[0] = saved->ax;
    value[1] = saved->dx;
    value[2] = saved->cx;
    value[3] = saved->bx;
    value[4] = saved->si;
    value[5] = saved->di;
    value[6] = saved->bp;
    value[7] = saved->sp;
    value[8] = saved->r8;
    value[9] = saved->r9;
    value[10] = saved->r10;
    value[11] = saved->r11;
    value[12] = saved->r12;
    value[13] = saved->r13;
    value[14] = saved->r14;
    value[15] = saved->r15;
    registers->ip = saved->ip;
    registers->known = 0xffff;
}
