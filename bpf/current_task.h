/* The task that a program interrupts. */
#pragma once

#include "types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* From Linux 5.15. Then the task can also be read in place, which spares a helper call. */
const volatile bool has_task_pt_regs = false;

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

#define CURRENT_TASK(field)                                                                        \
    (has_task_pt_regs ? bpf_get_current_task_btf()->field : BPF_CORE_READ(current_task(), field))
