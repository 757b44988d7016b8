#include "proc/exit_status.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/shortage.h"
#include "proc/procfs.h"

/* The first version of the kernel's pidfd_info, which older headers lack. */
struct pidfd_facts {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t exit_status;
};

#define GET_FACTS _IOWR(0xff, 11, struct pidfd_facts)
#define FACT_EXIT (1U << 3)

struct exit_witness exit_witness_open(pid_t pid, uint64_t birth)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!descriptor_may_be_kept(pidfd))
        cleanup_close(&pidfd);
    return (struct exit_witness){pid, birth, pidfd};
}

void exit_witness_close(struct exit_witness *witness)
{
    cleanup_close(&witness->pidfd);
}

bool exit_witness_status(const struct exit_witness *witness, int *status)
{
    struct task_stat stat;
    if (procfs_stat(witness->pid, &stat) && stat.birth == witness->birth) {
        *status = stat.exit_status;
        return true;
    }
    struct pidfd_facts facts = {.mask = FACT_EXIT};
    if (ioctl(witness->pidfd, GET_FACTS, &facts) || !(facts.mask & FACT_EXIT))
        return false;
    *status = facts.exit_status;
    return true;
}
