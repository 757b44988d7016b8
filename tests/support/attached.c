/* Opens Python processes for tests. */
#include "support/attached.h"

#include "proc/procfs.h"

struct attached *attach_try(pid_t pid, const char *forced)
{
    struct attached *attached = keep(xcalloc(1, sizeof(*attached)));
    struct py_version version = {0};
    cr_assert(!forced || py_version_parse(&version, forced, &attached->error));
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    live_space_init(&attached->live, pid);
    attached->memory = attached->live.space.memory;
    attached->result = py_runtime_find(&attached->runtime, &attached->live.space, binaries,
                                       &version, &attached->error);
    return attached;
}

struct attached *attach(const struct process *target)
{
    struct attached *attached = attach_try(target->pid, NULL);
    cr_assert_eq(attached->result, PY_FOUND, "%s", attached->error.cause);
    return attached;
}

long thread_syscall(pid_t tid, uint64_t *argument)
{
    AUTO_FREE char *text = procfs_read(tid, "syscall", 256, NULL);
    char *rest = text;
    long number = text ? strtol(text, &rest, 10) : -1;
    if (rest == text)
        return -1;
    *argument = strtoull(rest, NULL, 0);
    return number;
}
