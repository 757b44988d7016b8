/* Renumbers the kernel's register sets as DWARF does. */
#include "proc/cpu.h"

#include <string.h>

#if defined(__x86_64__)

struct user_registers cpu_registers(const struct user_regs_struct *set)
{
    return (struct user_registers){
        .ip = set->rip,
        .known = UINT16_MAX,
        .value = {set->rax, set->rdx, set->rcx, set->rbx, set->rsi, set->rdi, set->rbp, set->rsp,
                  set->r8, set->r9, set->r10, set->r11, set->r12, set->r13, set->r14, set->r15},
    };
}

uint64_t cpu_thread_pointer(const struct user_regs_struct *set)
{
    return set->fs_base;
}

#else

struct user_registers cpu_registers(const struct user_regs_struct *set)
{
    struct user_registers registers = {.ip = set->pc, .known = UINT32_MAX};
    memcpy(registers.value, set->regs, sizeof(set->regs));
    registers.value[REGISTER_SP] = set->sp;
    return registers;
}

uint64_t cpu_thread_pointer(const struct user_regs_struct *set)
{
    (void)set;
    return 0;
}

#endif
