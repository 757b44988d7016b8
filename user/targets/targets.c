#include "targets/targets.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/procfs.h"

/* Just after exec, the loader has yet to map libpython. */
#define FIRST_PROBE_PAUSE (2 * MILLISECOND)
#define PROBES_AFTER_EXEC 3
#define PROBES_MID_EXEC 9
#define LONGEST_PROBE_PAUSE SECOND
#define PLAIN_PROBE_PAUSE (500 * MILLISECOND)
#define PATIENCE_WITH_NAMED (60 * MILLISECOND)
/* How long a descendant that outlives every root has to turn into Python. */
#define ORPHAN_GRACE (250 * MILLISECOND)

static enum py_search search(struct targets *targets, struct process *process, struct error *err)
{
    enum py_search result = py_runtime_find(&process->runtime, &process->live.space,
                                            targets->binaries, &targets->spec->python_version, err);
    /* Over many processes, their mappings would be most of our memory. */
    space_deinit(&process->live.space);
    live_space_init(&process->live, process->pid);
    return result;
}

static bool check_named(struct targets *targets, pid_t pid, struct error *err)
{
    struct task_status status;
    if (!procfs_status(pid, &status) || !procfs_is_alive(status.pid)) {
        error_set(err, "there is no running process %d", pid);
        return error_remedy(err, "check the id with 'pybpf ps'; in a container, use its own ids");
    }
    if (status.kernel_thread) {
        error_set(err, "process %d is a kernel thread, not Python", pid);
        return error_remedy(err, "check the id with 'pybpf ps'");
    }
    struct process *process = process_create(status.pid, NULL);
    uint64_t end = clock_now() + (targets->spec->subprocesses ? 0 : PATIENCE_WITH_NAMED);
    enum py_search result;
    while ((result = search(targets, process, err)) == PY_ABSENT && clock_now() < end)
        nanosleep(&(struct timespec){.tv_nsec = PATIENCE_WITH_NAMED / 4}, NULL);
    process_destroy(process);
    return result == PY_FOUND || (result == PY_ABSENT && targets->spec->subprocesses);
}

bool targets_init(struct targets *targets, const struct target_spec *spec, bool name_ancestors,
                  struct error *err)
{
    *targets = (struct targets){
        .spec = spec,
        .binaries = binary_cache_create(),
        .name_ancestors = name_ancestors,
        .probe_due = NEVER,
    };
    if (!procfs_check(err))
        return false;
    if (target_spec_is_wide(spec) && !(targets->filter = process_filter_create(spec, err)))
        return false;
    array_each(pid, spec->pids)
        if (!check_named(targets, *pid, err))
            return false;
    return true;
}

void targets_deinit(struct targets *targets)
{
    for (size_t i = 0; i < map_length(&targets->all); i++)
        process_destroy(map_pointer_at(&targets->all, i));
    map_free(&targets->all);
    map_free(&targets->pythons);
    process_filter_destroy(targets->filter);
    programs_deinit(&targets->programs);
    binary_cache_destroy(targets->binaries);
    free(targets->title);
}

static void skip(struct targets *targets, struct process *process, const struct error *why)
{
    if (process->was_skipped)
        return;
    process->was_skipped = true;
    targets->skipped++;
    targets->refusal = *why;
    log_detail("skipped: %s", why->cause);
}

/* Only a process that we were free to look into says anything of its program. */
static void judge_program(struct targets *targets, const struct process *process)
{
    uint32_t program = process->program;
    if (process->is_selected && programs_note(&targets->programs, program, process->image))
        targets->hooks.judged(targets->hooks.context, program,
                              programs_is_plain(&targets->programs, program));
}

static void admit_python(struct targets *targets, struct process *process, uint64_t since,
                         bool by_fork)
{
    process->probe_due = NEVER;
    map_put_pointer(&targets->pythons, process->pid, process);
    if (!targets->seen++) {
        memcpy(targets->python, process->runtime.version.text, sizeof(targets->python));
        targets->title = process_title(&process->origin, process->pid);
    }
    judge_program(targets, process);
    if (targets->hooks.found)
        targets->hooks.found(targets->hooks.context, process, since, by_fork);
}

static void probe_at(struct targets *targets, struct process *process, uint64_t time)
{
    process->probe_due = time;
    targets->probe_due = MIN(targets->probe_due, time);
}

static void plan_probe(struct targets *targets, struct process *process)
{
    bool again = process->probes < PROBES_AFTER_EXEC || targets->hooks.keep_probing;
    uint64_t pause = MIN(FIRST_PROBE_PAUSE << MIN(process->probes, 16), LONGEST_PROBE_PAUSE);
    probe_at(targets, process, again ? clock_now() + pause : NEVER);
    process->probes++;
}

static void announce(const struct process *process)
{
    struct task_status status;
    if (!log_enabled(LOG_LEVEL_VERBOSE) || !procfs_status(process->pid, &status))
        return;
    if (status.inner_tid == process->pid)
        log_detail("process %d runs Python %s", process->pid, process->runtime.version.text);
    else
        log_detail("process %d (%d in its own namespace) runs Python %s", process->pid,
                   status.inner_tid, process->runtime.version.text);
}

/* Polling asks every process on the host each second, and most have done nothing since. */
static bool is_unchanged(const struct targets *targets, struct process *process)
{
    if (!targets->filter || !targets->hooks.keep_probing)
        return false;
    size_t size = 0;
    AUTO_FREE char *sizes = procfs_read(process->pid, "statm", KIB, &size);
    uint64_t before = process->footprint;
    process->footprint = sizes ? hash_bytes(sizes, size) : 0;
    return sizes && process->probes && process->footprint == before;
}

/* An exec maps the program before it sets the arguments, from which labels are made. A main thread
 * that has exited shows no arguments either, but nor does it show anything else. */
static bool is_mid_exec(pid_t pid)
{
    size_t arguments = 0, vector = 0;
    free(procfs_read(pid, "cmdline", 1, &arguments));
    if (!arguments)
        free(procfs_read(pid, "auxv", 1, &vector));
    return vector;
}

void targets_probe(struct targets *targets, struct process *process)
{
    process->probe_due = NEVER;
    if (!process->is_selected && targets->filter)
        process->is_selected = process_filter_admits(targets->filter, process->pid);
    if (process->image || !process->is_selected)
        return;
    struct error why;
    enum py_search result =
        is_unchanged(targets, process) ? PY_ABSENT : search(targets, process, &why);
    if (result == PY_ABSENT) {
        plan_probe(targets, process);
    } else if (result == PY_FOUND && process->probes < PROBES_MID_EXEC &&
               is_mid_exec(process->pid)) {
        process->footprint = 0;
        probe_at(targets, process, clock_now() + (FIRST_PROBE_PAUSE << process->probes++));
    } else if (result == PY_FOUND) {
        process->image = ++targets->last_image;
        process_origin_read(&process->origin, process->pid);
        free(TAKE(process->command_line));
        if (targets->name_ancestors)
            process_command_line(process);
        announce(process);
        admit_python(targets, process, clock_now(), false);
    } else if (why.code != ESRCH && why.code != ENOENT) {
        skip(targets, process, &why);
    }
}

void targets_run_probes(struct targets *targets, uint64_t now)
{
    if (now < targets->probe_due)
        return;
    targets->probe_due = NEVER;
    for (size_t i = 0; i < map_length(&targets->all); i++) {
        struct process *process = map_pointer_at(&targets->all, i);
        if (process->probe_due <= now)
            targets_probe(targets, process);
        targets->probe_due = MIN(targets->probe_due, process->probe_due);
    }
}

/* `parent` is NULL unless the process is here as its descendant. */
static struct process *add(struct targets *targets, pid_t pid, struct process *parent)
{
    struct process *process = process_create(pid, targets->name_ancestors ? parent : NULL);
    process->is_selected = parent;
    map_put_pointer(&targets->all, pid, process);
    return process;
}

static struct process *add_existing(struct targets *targets, pid_t pid, struct process *parent)
{
    struct process *process = add(targets, pid, parent);
    process->probes = PROBES_AFTER_EXEC - 1;
    if (targets->hooks.watch && !targets->hooks.watch(targets->hooks.context, process)) {
        struct error why;
        error_set(&why, "process %d: too many processes are being followed", pid);
        skip(targets, process, &why);
    }
    return process;
}

static void add_root(struct targets *targets, pid_t pid, bool launched)
{
    struct task_status status;
    if (!procfs_status(pid, &status) || targets_find(targets, status.pid))
        return;
    struct process *process = add_existing(targets, status.pid, NULL);
    process->is_root = process->is_selected = true;
    targets->roots++;
    if (launched) {
        process->probes = 0;
        if (targets->hooks.keep_probing)
            plan_probe(targets, process);
    } else {
        targets_probe(targets, process);
    }
}

/* The table grows under the loop, which thereby reaches every generation. */
static void scan_children(struct targets *targets)
{
    for (size_t i = 0; i < map_length(&targets->all); i++) {
        struct process *parent = map_pointer_at(&targets->all, i);
        AUTO_ARRAY pid_t *children = parent->is_selected ? procfs_children(parent->pid) : NULL;
        array_each(pid, children) {
            struct process *child = targets_find(targets, *pid);
            if (*pid == getpid() || (child ? child->is_selected : !procfs_is_alive(*pid)))
                continue;
            child = child ? child : add_existing(targets, *pid, parent);
            child->is_selected = true;
            targets_probe(targets, child);
        }
    }
}

/* A process can also come to pass the filter by changing its cgroup or its title. */
static void scan_host(struct targets *targets)
{
    AUTO_ARRAY pid_t *pids = procfs_processes();
    array_each(pid, pids) {
        struct process *process = targets_find(targets, *pid);
        if (*pid == getpid() || (process ? process->is_selected : !procfs_is_alive(*pid)))
            continue;
        targets_probe(targets, process ? process : add_existing(targets, *pid, NULL));
    }
}

void targets_scan(struct targets *targets)
{
    if (targets->filter)
        scan_host(targets);
    if (targets->spec->subprocesses)
        scan_children(targets);
}

void targets_attach(struct targets *targets, const struct target_hooks *hooks)
{
    targets->hooks = *hooks;
    array_each(pid, targets->spec->pids)
        add_root(targets, *pid, false);
    if (targets->spec->launched)
        add_root(targets, targets->spec->launched, true);
    targets_scan(targets);
}

static void lose_python(struct targets *targets, struct process *process, uint64_t time)
{
    judge_program(targets, process);
    if (process->image) {
        if (targets->hooks.lost)
            targets->hooks.lost(targets->hooks.context, process, time);
        map_remove(&targets->pythons, process->pid);
        targets->last_departure = time;
    }
    process_reset(process);
}

void targets_on_fork(struct targets *targets, pid_t parent_pid, pid_t pid, uint32_t image,
                     uint64_t time)
{
    /* A scan saw the child first, or the exit of the pid's last owner was lost. */
    struct process *known = targets_find(targets, pid);
    if (known && known->is_root)
        return;
    if (known) {
        targets->seen -= known->image != 0;
        targets_on_exit(targets, known, time);
    }
    struct process *parent = targets_find(targets, parent_pid);
    bool descends = parent && parent->is_selected && targets->spec->subprocesses;
    struct process *child = add(targets, pid, descends ? parent : NULL);
    if (parent && parent->command_line)
        child->command_line = xstrdup(parent->command_line);
    if (parent && image && image == parent->image) {
        child->is_selected = true;
        process_inherit_python(child, parent);
        /* The scan had it sampled as a Python of its own, which must now be undone. */
        admit_python(targets, child, time, !known);
    } else if (image || known || (parent && parent->image)) {
        targets_probe(targets, child);
    }
}

void targets_on_exec(struct targets *targets, struct process *process, uint32_t program,
                     uint64_t time)
{
    lose_python(targets, process, time);
    process->program = targets->filter ? program : 0;
    process->was_skipped = false;
    if (targets->filter && !targets->spec->subprocesses)
        process->is_selected = false;
    if (targets->name_ancestors && process->is_selected)
        process_command_line(process);
    if (programs_is_plain(&targets->programs, program)) {
        process->probes = PROBES_AFTER_EXEC;
        probe_at(targets, process, time + PLAIN_PROBE_PAUSE);
    } else {
        targets_probe(targets, process);
    }
}

void targets_on_exit(struct targets *targets, struct process *process, uint64_t time)
{
    lose_python(targets, process, time);
    if (process->is_root) {
        targets->roots--;
        targets->last_departure = time;
    }
    map_remove(&targets->all, process->pid);
    process_destroy(process);
}

bool targets_have_ended(const struct targets *targets, uint64_t now)
{
    if (targets->filter || targets->roots || map_length(&targets->pythons))
        return false;
    return !map_length(&targets->all) || now > targets->last_departure + ORPHAN_GRACE;
}
