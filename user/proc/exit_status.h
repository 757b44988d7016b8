/* The wait status of a process that is not our child. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct exit_witness {
    pid_t pid;
    uint64_t birth; /* as procfs_birth */
    int pidfd;      /* or -1 */
};

/* While the process lives. */
struct exit_witness exit_witness_open(pid_t pid, uint64_t birth);
void exit_witness_close(struct exit_witness *witness);
/* Once it has ended. Before Linux 6.15, false when it has been reaped. */
bool exit_witness_status(const struct exit_witness *witness, int *status);
