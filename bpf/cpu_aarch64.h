/* A task's user registers on AArch64. */
#pragma once

#include "current_task.h"
#include "snapshot.h"

#define SYSCALL_EXIT_GROUP 94
#define SYSCALL_FUTEX 98
#define KERNEL_STACK_LEAST 16384
#define GLIBC_ID_TO_MUTEXES_MOST 64

#define TICK_REGISTERS 34 /* the words of a tick's context that come before its period */

/* The start of the kernel's pt_regs. */
struct saved_registers {
    __u64 x[31], sp, pc, pstate, orig_x0;
    __s32 syscallno;
};

/* The kernel only saves it at a context switch, and a busy program may go long without its first.
 * Until then the saved one is 0, or that of the program before the exec. glibc gives the kernel the
 * addresses of two neighbours in the thread's record, which exec does clear: its id and its list of
 * robust mutexes. Any address in that record will do. */
static __always_inline __u64 cpu_thread_pointer(void)
{
    __u64 saved = CURRENT_TASK(thread.uw.tp_value);
    __u64 id = (__u64)BPF_CORE_READ(current_task(), clear_child_tid);
    if (saved - id <= THREAD_RECORD_MOST / 2)
        return saved;
    __u64 mutexes = (__u64)BPF_CORE_READ(current_task(), robust_list);
    return !saved || (id && mutexes - id <= GLIBC_ID_TO_MUTEXES_MOST) ? id : saved;
}

/* Of any task, as of its last context switch. */
static __always_inline __u64 cpu_saved_thread_pointer(struct task_struct *task)
{
    return BPF_CORE_READ(task, thread.uw.tp_value);
}

/* Without bpf_task_pt_regs, as for another task: they are saved at the top of the kernel stack. */
static __always_inline const void *cpu_guess_saved_registers(struct task_struct *task,
                                                             __u32 page_size)
{
    __u32 size = page_size > KERNEL_STACK_LEAST ? page_size : KERNEL_STACK_LEAST;
    return (const char *)BPF_CORE_READ(task, stack) + size - bpf_core_type_size(struct pt_regs);
}

static __always_inline __u64 cpu_instruction_pointer(const struct saved_registers *saved)
{
    return saved->pc;
}

static __always_inline void cpu_system_call(const struct saved_registers *saved,
                                            struct system_call *call)
{
    call->number = saved->syscallno < 0 ? NO_SYSCALL : saved->syscallno;
    call->arguments[0] = saved->orig_x0; /* x0 makes way for the result */
    call->arguments[1] = saved->x[1];
    call->arguments[2] = saved->x[2];
    call->arguments[3] = saved->x[3];
}

static __always_inline void cpu_user_registers(const struct saved_registers *saved,
                                               struct user_registers *registers)
{
    __builtin_memcpy(registers->value, saved->x, sizeof(saved->x));
    registers->value[REGISTER_SP] = saved->sp;
    registers->ip = saved->pc;
    registers->known = 0xffffffff;
}
