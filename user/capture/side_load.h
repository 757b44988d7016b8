/* Has the kernel check one raw tracepoint's program on another thread, while libbpf loads the rest.
 * Each program that walks a stack costs the verifier about as much as all else in a start. */
#pragma once

#include <stdbool.h>

/* Call it before the object is opened. The program is alone in `section`, which is always the same,
 * and libbpf will not attach it. False sets errno. */
bool side_load_expect(const char *section);
/* Call it after the object's load, even a failed one, and before it is closed. Gives the program's
 * descriptor. -1 sets errno. */
int side_load_finish(void);
