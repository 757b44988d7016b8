/* Where the script that an interpreter was started on may be. Before 3.9 its name stays relative,
 * but its folder is put first in sys.path, as an absolute path. */
#pragma once

#include "cpython/runtime.h"

struct py_script {
    char *name;   /* as its code objects have it; NULL when there is none */
    char **paths; /* array: several, since the program may have put other folders before that */
};

/* Runs as a job. What cannot be read is left out. */
struct py_script py_script_read(const struct py_runtime *runtime, struct memory *memory);
void py_script_deinit(struct py_script *script);
