#include "proc/task_stat.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define PF_EXITING 0x4

/* As proc(5) numbers them. */
enum stat_field {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_REAPED_USER_TIME = 16,
    FIELD_REAPED_SYSTEM_TIME = 17,
    FIELD_BIRTH = 22,
    FIELD_STACK_TOP = 28,
    FIELD_CPU = 39,
    FIELD_EXIT_STATUS = 52,
};

bool task_stat_read(int fd, struct task_stat *stat)
{
    char text[KIB];
    ssize_t length = fd < 0 ? -1 : pread(fd, text, sizeof(text) - 1, 0);
    text[MAX(length, 0)] = '\0';
    /* The name before it may hold anything, brackets too. */
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") R"))
        return false;
    char state = at[2];
    at += strlen(") R");
    uint64_t fields[FIELD_EXIT_STATUS + 1];
    for (size_t i = FIELD_PARENT; i <= FIELD_EXIT_STATUS; i++)
        fields[i] = strtoull(at, &at, 10);
    uint64_t reaped = fields[FIELD_REAPED_USER_TIME] + fields[FIELD_REAPED_SYSTEM_TIME];
    *stat = (struct task_stat){
        .state = state,
        .parent = (pid_t)fields[FIELD_PARENT],
        .is_exiting = fields[FIELD_FLAGS] & PF_EXITING,
        .is_plain_fork = fields[FIELD_FLAGS] & PF_FORKNOEXEC,
        .faults = fields[FIELD_MINOR_FAULTS] + fields[FIELD_MAJOR_FAULTS],
        .user_time = fields[FIELD_USER_TIME] * TASK_STAT_PRECISION,
        .system_time = fields[FIELD_SYSTEM_TIME] * TASK_STAT_PRECISION,
        .reaped_time = reaped * TASK_STAT_PRECISION,
        .birth = fields[FIELD_BIRTH] * TASK_STAT_PRECISION,
        .stack_top = fields[FIELD_STACK_TOP],
        .cpu = (int)fields[FIELD_CPU],
        .exit_status = (int)fields[FIELD_EXIT_STATUS],
    };
    return true;
}
