/* What a task's name says, apart from its serial number. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define DEFAULT_TASK_PREFIX "Task-"
/* In bytes. Less than any reader of names takes, so that all agree on a long one. */
#define TASK_NAME_MOST 200

struct task_name {
    char text[TASK_NAME_MOST + 8];
};

/* Whether it is empty, or like Task-812. */
bool task_name_is_default(const char *name, size_t size);
/* Of clean UTF-8. One that is too long ends in CUT_MARK. */
struct task_name task_name_cut(const char *name);
/* With `*` for each number or id: worker-*, for worker-17. */
struct task_name task_name_series(const struct task_name *name);
