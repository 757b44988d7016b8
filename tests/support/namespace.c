/* A PID namespace of the test's own, in which pybpf can see no stranger's process. */
#include "support/namespace.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>

#include "base/cleanup.h"
#include "support/check.h"
#include "support/janitor.h"
#include "support/process.h"
#include "support/turns.h"

static int pid_namespace = -1;
static int mount_namespace = -1;

static int open_namespace(pid_t pid, const char *kind)
{
    int fd = open(textf("/proc/%d/ns/%s", pid, kind), O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0, "cannot open a %s namespace: %s", kind, strerror(errno));
    return fd;
}

void pid_namespace_enter(void)
{
    require_root();
    pid_namespace_leave();
    /* The shell is the namespace's init: it reaps orphans while it waits for `cat`. */
    struct process *holder = START("unshare", "--pid", "--kill-child", "--mount-proc", "sh", "-c",
                                   "echo ready; cat; exit");
    process_wait_for(holder, "ready\n");
    pid_namespace = open_namespace(holder->pid, "pid_for_children");
    mount_namespace = open_namespace(holder->pid, "mnt");
}

void pid_namespace_leave(void)
{
    cleanup_close(&pid_namespace);
    cleanup_close(&mount_namespace);
}

static pid_t fork_into_namespace(void)
{
    AUTO_CLOSE int outside = open_namespace(getpid(), "pid");
    char folder[PATH_MAX];
    cr_assert(getcwd(folder, sizeof(folder)) && setns(pid_namespace, CLONE_NEWPID) == 0);
    pid_t child = fork();
    if (child != 0)
        cr_assert(setns(outside, CLONE_NEWPID) == 0);
    else if (setns(mount_namespace, CLONE_NEWNS) != 0 || chdir(folder) != 0)
        _exit(127);
    return child;
}

pid_t fork_for_test(void)
{
    turn_share();
    if (pid_namespace >= 0)
        return fork_into_namespace();
    pid_t group = janitor_group();
    pid_t child = fork();
    if (child == 0)
        setpgid(0, group);
    return child;
}
