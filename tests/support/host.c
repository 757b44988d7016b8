#include "support/host.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"

static const char **cgroups;     /* array, each after its parent */
static struct process **members; /* array */
static const char *cgroup_to_join;

void worker_do(struct process *worker, const char *command)
{
    const char *answer = textf("done %zu\n", count_occurrences(worker->out, "done ") + 1);
    process_send(worker, textf("%s\n", command));
    process_wait_for(worker, answer);
}

static const char *make_below(const char *parent, const char *name)
{
    const char *folder = textf("%s/%s", parent, name);
    if (mkdir(folder, 0755) != 0)
        missing("a writable cgroup2 file system");
    array_push(cgroups, folder);
    return folder;
}

const char *cgroup_make(const char *name)
{
    bool is_hybrid = file_exists("/sys/fs/cgroup/unified/cgroup.procs");
    if (!cgroups)
        make_below(is_hybrid ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup",
                   text_base_name(scratch_folder()));
    return make_below(cgroups[0], name);
}

void cgroups_remove(void)
{
    array_each(member, members)
        process_stop(*member, SIGKILL);
    while (array_length(cgroups))
        rmdir(array_pop(cgroups));
}

static void join_cgroup(void)
{
    AUTO_CLOSE int fd = open(cgroup_to_join, O_WRONLY | O_CLOEXEC);
    if (write(fd, "0", 1) != 1)
        _exit(126);
}

struct process *worker_start_in_cgroup(const char *folder)
{
    cgroup_to_join = textf("%s/cgroup.procs", folder);
    struct process *worker = python_start_target(python_default(), ARGS("worker.py"),
                                                 &(struct process_options){.prepare = join_cgroup});
    array_push(members, worker);
    return worker;
}

struct process *worker_start_in_container(const struct python *python, bool own_pids)
{
    const char *root = mkdtemp(textf("%s", scratch_path("root-XXXXXX")));
    const char *prefix = textf("%s/%s", pythons_folder(), python->name);
    struct process *worker =
        START("unshare", "--mount", own_pids ? "-pf" : "--", target_path("container.sh"), root,
              prefix, target_path("worker.py"));
    process_wait_for(worker, "ready\n");
    return worker;
}
