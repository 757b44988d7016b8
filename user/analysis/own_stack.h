/* A stack as --own shows it. */
#pragma once

#include "analysis/own_code.h"

/* Starts zeroed. */
struct own_stack {
    frame_id *frames; /* array: own code, and frames that say what became of its time */
    /* Where the stack has code and none of it is the user's: the frame to name that by, and the
     * place in `frames` for the name. Otherwise NULL. */
    const struct frame *library;
    size_t library_at;
};

void own_stack_deinit(struct own_stack *shown);
/* Replaces what `shown` held. */
void own_stack_fill(struct own_stack *shown, const struct own_code *own,
                    const struct profile *profile, struct stack stack);
/* Puts the frame "[no own code: LIBRARY]" in its place, if one is needed. It is made in `to`, whose
 * ids `frames` must have by now. */
struct stack own_stack_finish(struct own_stack *shown, const struct profile *from,
                              struct profile *to);
