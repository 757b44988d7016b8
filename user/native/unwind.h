/* Walks a copy of a thread's stack. */
#pragma once

#include "native/code_map.h"
#include "registers.h"

#define NATIVE_DEPTH_MAX 8192

struct native_frame {
    struct site *site;
    /* The part of the stack that is the frame's own. Empty where its end is not known. */
    uint64_t low;
    uint64_t high;
};

struct native_stack {
    struct native_frame *frames; /* array, innermost first; reused by each walk */
    bool complete;               /* it reaches the function that started the thread */
};

/* `registers` may hold as little as the instruction and stack pointers. `stack` gives the thread's
 * stack as it was at `time`. The sites last until the next walk. */
void native_unwind(struct native_stack *out, struct code_map *code,
                   const struct user_registers *registers, struct memory *stack, uint64_t time);
