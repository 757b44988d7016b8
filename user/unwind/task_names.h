/* What a task's name says, apart from its serial number. */
#pragma once

#include "cpython/task.h"

/* In bytes. Less than any reader of names takes, so that all agree on a long one. */
#define TASK_NAME_MOST 200

struct task_name {
    char text[TASK_NAME_MOST + 8];
};

/* Of clean UTF-8. One that is too long ends in CUT_MARK. */
struct task_name task_name_cut(const char *name);
/* With `*` for each number or id: worker-*, for worker-17. */
struct task_name task_name_series(const struct task_name *name);
