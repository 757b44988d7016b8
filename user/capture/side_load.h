/* Has the kernel check one raw tracepoint's program apart from the rest: on another thread while
 * libbpf loads those. Each program that walks a stack costs the verifier about as much as
 * all else in a start. */
#pragma once

#include <stdbool.h>

/* Call it before the object is opened. The program is alone in `section`, which is always the same,
 * and libbpf will not attach it. False sets errno. */
bool side_load_expect(const char *section);
/* Call one of these after the object's load, even a failed one, and before it is closed. The first
 * gives the program's descriptor. -1 sets errno. */
int side_load_finish(void);
void side_load_abandon(void);
