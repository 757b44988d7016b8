#include "proc/stops.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"

/* Both files also tell of a freeze that comes from a cgroup above. */
static const struct freezer {
    const char *controller, *mount, *file, *line;
} FREEZERS[] = {
    {"", "/sys/fs/cgroup", "cgroup.events", "frozen 1\n"},
    {"", "/sys/fs/cgroup/unified", "cgroup.events", "frozen 1\n"},
    {"freezer", "/sys/fs/cgroup/freezer", "freezer.state", "FROZEN\n"},
};

struct stop thread_find_stop(pid_t pid, pid_t tid)
{
    struct task_stat stat;
    struct task_status status;
    if (!procfs_thread_stat(pid, tid, &stat) || !strchr("Tt", stat.state))
        return (struct stop){NOT_STOPPED, 0};
    if (stat.state == 'T')
        return (struct stop){STOPPED_BY_SIGNAL, 0};
    return (struct stop){STOPPED_BY_TRACER, procfs_status(tid, &status) ? status.tracer : 0};
}

static bool has_frozen(const struct freezer *freezer, const char *cgroup)
{
    AUTO_FREE char *path = xasprintf("%s%s/%s", freezer->mount, cgroup, freezer->file);
    AUTO_FCLOSE FILE *file = strstr(path, "/../") ? NULL : fopen(path, "re");
    for (char line[64]; file && fgets(line, sizeof(line), file);)
        if (text_equal(line, freezer->line))
            return true;
    return false;
}

bool thread_is_frozen(pid_t tid)
{
    AUTO_FREE char *cgroups = procfs_read(tid, "cgroup", 64 * KIB, NULL);
    for (char *rest = cgroups, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controller = strsep(&line, ":");
        for (size_t i = 0; line && i < COUNT_OF(FREEZERS); i++)
            if (text_equal(controller, FREEZERS[i].controller) && has_frozen(&FREEZERS[i], line))
                return true;
    }
    return false;
}
