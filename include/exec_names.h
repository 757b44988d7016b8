/* How BPF reports what a process has exec'd, which may be gone before /proc could be asked. */
#pragma once

#include "protocol.h"

#define EXEC_PATH_SIZE 232

/* A RECORD_EXEC_NAMES, just after the RECORD_EXEC. The paths may be cut, or empty. */
struct exec_names {
    struct process_event event;
    char comm[THREAD_NAME_SIZE];
    char file[EXEC_PATH_SIZE];
    char first_argument[EXEC_PATH_SIZE]; /* of a script, its interpreter */
};
_Static_assert(sizeof(struct exec_names) == 512, "shared with BPF");
