/* What a process that has shown no Python is called. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "exec_names.h"

struct program_name {
    char text[64];       /* of its file, without the folder; "" while unknown */
    bool is_interpreter; /* it is a Python all the same, which has yet to be found */
};

/* By its name alone. */
bool program_is_interpreter(const char *path);
struct program_name program_name_at_exec(const struct exec_names *names);
/* From /proc. It stays as it is when the process has ended. */
void program_name_read(struct program_name *name, pid_t pid);
