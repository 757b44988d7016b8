#include "proc/children.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

#define ID_IS_PIDFD 3 /* P_PIDFD, which older C libraries lack */
#define CANDIDATES_MOST 4096

/* A child may be in a namespace below its parent's, so its innermost id need not be the one. */
static pid_t find_child(pid_t pid, pid_t inner)
{
    AUTO_ARRAY pid_t *own = procfs_namespace_ids(pid);
    size_t depth = array_length(own);
    if (depth <= 1)
        return inner;
    AUTO_ARRAY pid_t *children = procfs_children(pid);
    for (size_t i = 0; i < MIN(array_length(children), CANDIDATES_MOST); i++) {
        AUTO_ARRAY pid_t *ids = procfs_namespace_ids(children[i]);
        if (array_length(ids) >= depth && ids[depth - 1] == inner)
            return children[i];
    }
    return 0;
}

pid_t child_of_pidfd(pid_t tid, int fd)
{
    AUTO_FREE char *name = xasprintf("fdinfo/%d", fd);
    AUTO_FREE char *text = procfs_read(tid, name, KIB, NULL);
    const char *line = text ? strstr(text, "\nPid:") : NULL;
    pid_t pid = line ? (pid_t)strtol(line + strlen("\nPid:"), NULL, 10) : 0;
    return MAX(pid, 0);
}

struct awaited_children children_awaited(pid_t pid, pid_t tid, const struct system_call *call)
{
    int first = (int)call->arguments[0], second = (int)call->arguments[1];
    bool is_wait4 = call->number == SYS_wait4, is_waitid = call->number == SYS_waitid;
    if ((is_wait4 && first == -1) || (is_waitid && first == P_ALL))
        return (struct awaited_children){procfs_children(pid), true};
    pid_t child = 0;
    if ((is_wait4 && first > 0) || (is_waitid && first == P_PID))
        child = find_child(pid, is_wait4 ? first : second);
    else if (is_waitid && first == ID_IS_PIDFD)
        child = child_of_pidfd(tid, second);
    struct awaited_children awaited = {0};
    if (child)
        array_push(awaited.pids, child);
    return awaited;
}

/* Those who may not read a process are shown the status 0. They are refused this link, too. */
static bool may_see_status(pid_t child)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", child);
    char name[1];
    return readlink(link, name, sizeof(name)) >= 0 || errno == ENOENT;
}

bool child_is_dead(pid_t child, int *status)
{
    struct task_stat stat;
    if (!procfs_stat(child, &stat) || !procfs_is_zombie(child, stat.state))
        return false;
    *status = stat.exit_status || may_see_status(child) ? stat.exit_status : -1;
    return true;
}
