/* Which executables turn out to run Python. A host may start thousands of other programs a second,
 * and these are not worth a look unless they last. */
#pragma once

#include "base/map.h"

/* A zeroed struct knows none. A program is a number that BPF makes from the file's identity; 0
 * stands for an unknown one, which is never judged. */
struct programs {
    struct map misses;
};

void programs_deinit(struct programs *programs);
/* Notes how one run of it went, and says whether that has changed programs_is_non_python. */
bool programs_note(struct programs *programs, uint32_t program, bool ran_python);
/* Whether it has run several times, and never with Python. */
bool programs_is_non_python(const struct programs *programs, uint32_t program);
