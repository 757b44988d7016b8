/* Tells a thread that merely sleeps from one that may be waiting for a result. */
#pragma once

#include "unwind/stack_copy.h"

/* Whether only time or a signal can end the call, and it is too long to be a pause between polls.
 */
bool is_nap(const struct system_call *call, struct stack_copy *copy);
