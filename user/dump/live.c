/* A dump of live processes. */
#include "base/array.h"
#include "dump/snapshots.h"
#include "proc/procfs.h"
#include "targets/search.h"
#include "targets/targets.h"

/* Threads may start and end under the reader. */
#define LIST_ATTEMPTS 10

static void note_problem(struct dumper *dumper, pid_t parent, const struct error *problem)
{
    array_push(dumper->dump->problems, *problem);
    dumper->dump->incomplete |= !parent && !target_spec_is_wide(dumper->request->targets);
}

/* Descendants come and go, and many are not Python: only a refusal is worth a word. */
static void on_missed(void *context, pid_t parent, enum py_search result, const struct error *why)
{
    struct dumper *dumper = context;
    const struct target_spec *spec = dumper->request->targets;
    bool is_harmless = result == PY_ABSENT ? spec->subprocesses || target_spec_is_wide(spec)
                                           : parent && why->code == ESRCH;
    if (!is_harmless)
        note_problem(dumper, parent, why);
}

static struct dump_process header_of(struct dump *dump, const struct process_info *info)
{
    AUTO_FREE char *command_line = procfs_command_line(info->pid);
    AUTO_FREE char *executable = procfs_executable(info->pid);
    AUTO_FREE char *parent_line = info->parent ? procfs_command_line(info->parent) : NULL;
    return (struct dump_process){
        .pid = info->pid,
        .command_line = dump_keep(dump, command_line),
        .executable = dump_keep(dump, executable ?: ""),
        .parent = info->parent,
        .parent_command_line = dump_keep(dump, parent_line ?: ""),
    };
}

static void add_process(struct dumper *dumper, struct process *process)
{
    const struct process_info *info = process_info(process);
    AUTO_ARRAY pid_t *tids = procfs_threads(info->pid);
    array_each(tid, tids)
        threads_note(process_threads(process), *tid, 0);
    struct dump_process header = header_of(dumper->dump, info);
    bool whole;
    struct py_thread *states = threads_list_states(process_threads(process), LIST_ATTEMPTS, &whole);
    struct error err;
    if (dumper_add(dumper, process, states, whole, &header, &err))
        return;
    bool is_set_aside = memory_is_set_aside(process_memory(process));
    if (is_set_aside)
        error_set_aside(&err, info->pid);
    on_missed(dumper, info->parent, is_set_aside ? PY_UNREADABLE : PY_ABSENT, &err);
}

/* A process that has lost all its threads has exited, and is taken out. */
static void note_mishaps(struct dumper *dumper)
{
    struct dump *dump = dumper->dump;
    size_t kept = 0;
    for (size_t i = 0; i < array_length(dump->processes); i++) {
        struct dump_process process = dump->processes[i];
        struct error err;
        if (array_length(process.threads)) {
            dump->processes[kept++] = process;
            if (!memory_is_set_aside(process_memory(dumper->dumpees[i].process)))
                continue;
            error_set_aside(&err, process.pid);
        } else {
            array_free(process.threads);
            error_set(&err, "process %d exited before it could be read", process.pid);
        }
        note_problem(dumper, process.parent, &err);
    }
    array_resize(dump->processes, kept);
}

static bool explain_emptiness(const struct dump *dump, struct error *err)
{
    if (array_length(dump->problems) > 0) {
        *err = dump->problems[0];
        return false;
    }
    error_set(err, "none of those processes runs Python");
    return error_remedy(err, "see which do with 'pybpf ps'");
}

bool dump_take(struct dump *dump, const struct dump_request *request, struct error *err)
{
    AUTO(targets_destroyp) struct targets *targets = targets_create(request->targets, false, err);
    if (!targets)
        return false;
    dump->tables = profile_create();
    AUTO(dumper_deinit) struct dumper dumper;
    dumper_init(&dumper, dump, request);
    targets_attach(targets, &(struct target_hooks){.context = &dumper, .missed = on_missed});
    if (targets_explain_skips(targets, err))
        array_push(dump->problems, *err);
    for (size_t i = 0; i < targets_count(targets); i++)
        add_process(&dumper, targets_at(targets, i));
    if (!dump_take_snapshots(&dumper, err))
        return false;
    dumper_finish(&dumper);
    note_mishaps(&dumper);
    return array_length(dump->processes) || explain_emptiness(dump, err);
}
