/* What a thread's trace says of an asyncio event loop on it. */
#pragma once

#include "unwind/trace.h"

/* Whether it sleeps in the loop's poll, for want of a task that is ready. */
bool trace_is_idle_loop(const struct trace *trace);
/* How many of its frames, from the innermost, are the running task's; 0 when its root is not
 * among them. */
size_t trace_task_depth(const struct trace *trace);
