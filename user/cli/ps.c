/* `pybpf ps`: the Python processes that can be profiled. */
#include "base/array.h"
#include "cli/commands.h"
#include "formats/process_list.h"
#include "proc/procfs.h"
#include "proc/resident.h"
#include "run/caller.h"
#include "targets/targets.h"

static void add_process(struct listed_process **list, const struct process_info *process)
{
    struct task_status status;
    if (!procfs_status(process->pid, &status))
        return;
    array_push(*list, (struct listed_process){
                          .pid = process->pid,
                          .namespace_pid = status.inner_tid,
                          .parent_pid = status.parent,
                          .birth = procfs_birth(process->pid),
                          .rss = resident_now(process->pid),
                          .peak_rss = resident_peak(process->pid),
                          .uid = status.uid,
                          .has_rank = process->origin.rank.is_known,
                          .rank = process->origin.rank.number,
                          .python = process->runtime.version.text,
                          .container = process->origin.container,
                          .service = process->origin.service,
                          .app = process->origin.app.name,
                          .pod = process->origin.pod.name,
                          .namespace = process->origin.pod.namespace,
                          .container_name = process->origin.pod.container,
                          .comm = process->origin.comm,
                          .user = user_name(status.uid),
                          .command_line = procfs_command_line(process->pid),
                      });
}

static int compare_pids(const void *a, const void *b)
{
    const struct listed_process *left = a, *right = b;
    return left->pid - right->pid;
}

static void list_free(struct listed_process **list)
{
    array_each(process, *list) {
        free(process->user);
        free(process->command_line);
    }
    array_free(*list);
}

/* One that has ended meanwhile keeps its first figures. */
static void look_again(struct listed_process *process)
{
    uint64_t rss = resident_now(process->pid), peak = resident_peak(process->pid);
    if (!rss || procfs_birth(process->pid) != process->birth)
        return;
    process->has_change = true;
    process->rss_change = (int64_t)(rss - process->rss);
    process->rss = rss;
    process->peak_rss = peak;
}

int ps_run(const struct options *options)
{
    struct error err;
    AUTO(targets_destroyp)
    struct targets *targets = targets_create(&options->session.targets, false, &err);
    if (!targets)
        return command_failed(&err);
    targets_attach(targets, &(struct target_hooks){0});

    AUTO(list_free) struct listed_process *list = NULL;
    for (size_t i = 0; i < targets_count(targets); i++)
        add_process(&list, process_info(targets_at(targets, i)));
    array_sort(list, compare_pids);
    if (list && options->session.duration != NEVER) {
        clock_sleep(options->session.duration);
        array_each(process, list)
            look_again(process);
    }
    (options->json ? write_process_json : write_process_table)(list, stdout);
    if (targets_explain_skips(targets, &err))
        log_warning("%s", error_line(&err).text);
    return STATUS_OK;
}
