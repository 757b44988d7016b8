/* What a blocked thread waits for, from its system call. */
#pragma once

#include "cpython/gil.h"
#include "snapshot.h"

enum wait_kind {
    WAIT_GIL,
    WAIT_LOCK,
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_OTHER, /* another system call, or none: a page fault, or a stop */
};

struct wait {
    enum wait_kind kind;
    char call[32]; /* the system call's name; "" when it is in none */
    int fd;        /* the descriptor that it waits on, or -1 */
};

/* `gils` is the array from py_gil_ranges. Without any, `memory` may be NULL. */
struct wait wait_classify(const struct system_call *call, const struct py_gil_range *gils,
                          struct memory *memory);

const char *wait_kind_name(enum wait_kind kind);

struct wait_label {
    char text[48];
};

/* "[gil wait]", "[lock]", "[sleep]", "[io: read]" or "[blocked: wait4]". */
struct wait_label wait_label(const struct wait *wait);
