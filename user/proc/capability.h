/* pybpf's own capabilities. Each thread has its own. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* With either of these, no file's permissions stop a read. */
#define READ_ANY_FILE (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH))

/* Whether a CAP_ number is in effect. */
bool capability_is_held(unsigned capability);
/* Whether our file's mode or capabilities gave us rights that the user who ran it lacks. */
bool rights_are_borrowed(void);
/* Keeps what was granted for profiling from passing to the programs that we run. */
void capabilities_keep_from_children(void);
bool capabilities_drop_on_this_thread(void);
