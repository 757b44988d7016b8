/* Chooses and opens the live processes of a dump. */
#include <sys/stat.h>

#include "base/array.h"
#include "base/util.h"
#include "dump/dump_catch.h"
#include "proc/procfs.h"
#include "targets/filter.h"

struct live_source {
    struct dump_source source;
    struct live_space live;
};

struct gathering {
    struct renderer renderer;
    struct dump_source **sources; /* array */
    struct map seen;
};

/* A process that is yet to be looked at. */
struct candidate {
    pid_t pid;
    pid_t parent; /* 0 unless it was reached through its parent */
};

static void live_source_destroy(struct dump_source *source)
{
    struct live_source *live = CONTAINER_OF(source, struct live_source, source);
    dump_source_deinit(source);
    space_deinit(&live->live.space);
    free(live);
}

static void gathering_deinit(struct gathering *gathering)
{
    array_each(source, gathering->sources)
        live_source_destroy(*source);
    array_free(gathering->sources);
    map_free(&gathering->seen);
    renderer_deinit(&gathering->renderer);
}

static bool shares_pid_namespace(pid_t pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/ns/pid", pid);
    struct stat ours, theirs;
    return stat("/proc/self/ns/pid", &ours) == 0 && stat(path, &theirs) == 0 &&
           ours.st_ino == theirs.st_ino;
}

static pid_t *inner_tids_of(pid_t pid, const pid_t *tids)
{
    bool same = shares_pid_namespace(pid);
    pid_t *inner = NULL;
    array_each(tid, tids) {
        struct task_status status = {.inner_tid = *tid};
        array_push(inner, same || procfs_status(*tid, &status) ? status.inner_tid : 0);
    }
    return inner;
}

static struct dump_process describe_process(struct dump *dump, struct candidate candidate)
{
    AUTO_FREE char *command_line = procfs_command_line(candidate.pid);
    AUTO_FREE char *executable = procfs_executable(candidate.pid);
    AUTO_FREE char *parent_line = candidate.parent ? procfs_command_line(candidate.parent) : NULL;
    return (struct dump_process){
        .pid = candidate.pid,
        .command_line = dump_keep(dump, command_line ? command_line : ""),
        .executable = dump_keep(dump, executable ? executable : ""),
        .parent = candidate.parent,
        .parent_command_line = dump_keep(dump, parent_line ? parent_line : ""),
    };
}

static enum py_search open_process(struct gathering *gathering, struct candidate candidate,
                                   struct error *err)
{
    struct live_source *live = xcalloc(1, sizeof(*live));
    struct dump_source *source = &live->source;
    live_space_init(&live->live, candidate.pid);
    source->space = &live->live.space;
    enum py_search result;
    if (!dump_source_open(source, &gathering->renderer, &result, err)) {
        live_source_destroy(source);
        return result;
    }
    source->descriptors = descriptors_create(candidate.pid);
    AUTO_ARRAY pid_t *tids = procfs_threads(candidate.pid);
    AUTO_ARRAY pid_t *inner_tids = inner_tids_of(candidate.pid, tids);
    py_threads_find_tids(source->states, source->space->memory, inner_tids, &(int32_t){0});
    struct dump_process process = describe_process(gathering->renderer.dump, candidate);
    dump_source_add(source, &gathering->renderer, process, tids, inner_tids);
    array_push(gathering->sources, source);
    return PY_FOUND;
}

static void say_exited(struct error *err, pid_t pid)
{
    error_set(err, "process %d exited before it could be read", pid);
}

/* Descendants come and go, and many are not Python: only a refusal is worth a word. */
static void visit(struct gathering *gathering, struct candidate candidate)
{
    struct dump *dump = gathering->renderer.dump;
    struct error err = {0};
    enum py_search result = open_process(gathering, candidate, &err);
    if (result == PY_ABSENT && !procfs_is_alive(candidate.pid))
        say_exited(&err, candidate.pid);
    bool is_named = !candidate.parent && !target_spec_is_wide(gathering->renderer.request->targets);
    bool must_be_python = is_named && !gathering->renderer.request->targets->subprocesses;
    if (result == PY_FOUND || (result == PY_ABSENT && !must_be_python) ||
        (result == PY_UNREADABLE && err.code == ESRCH && !is_named))
        return;
    array_push(dump->problems, err);
    dump->incomplete |= is_named;
}

static void visit_tree(struct gathering *gathering, pid_t root)
{
    struct task_status status;
    AUTO_ARRAY struct candidate *waiting = NULL;
    array_push(waiting, (struct candidate){procfs_status(root, &status) ? status.pid : root, 0});
    while (array_length(waiting) > 0) {
        struct candidate candidate = array_pop(waiting);
        if (map_find(&gathering->seen, candidate.pid))
            continue;
        map_put(&gathering->seen, candidate.pid, 0);
        visit(gathering, candidate);
        if (!gathering->renderer.request->targets->subprocesses)
            continue;
        AUTO_ARRAY pid_t *children = procfs_children(candidate.pid);
        while (array_length(children) > 0) {
            pid_t child = array_pop(children);
            array_push(waiting, (struct candidate){child, candidate.pid});
        }
    }
}

/* Of a whole host, much may be unreadable: that is said once. */
static bool visit_host(struct gathering *gathering, struct error *err)
{
    AUTO(process_filter_destroyp)
    struct process_filter *filter =
        process_filter_create(gathering->renderer.request->targets, err);
    if (!filter)
        return false;
    AUTO_ARRAY pid_t *pids = process_filter_list(filter);
    array_each(pid, pids)
        visit_tree(gathering, *pid);
    struct dump *dump = gathering->renderer.dump;
    if (array_length(dump->problems) > 0) {
        error_count_skipped(&dump->problems[0], array_length(dump->problems));
        array_resize(dump->problems, 1);
    }
    return true;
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

/* A process that has lost all its threads has exited. */
static bool note_exits(struct dump *dump, bool roots_are_named)
{
    size_t kept = 0;
    array_each(process, dump->processes) {
        if (array_length(process->threads) > 0) {
            dump->processes[kept++] = *process;
            continue;
        }
        array_free(process->threads);
        struct error err;
        say_exited(&err, process->pid);
        array_push(dump->problems, err);
        dump->incomplete |= roots_are_named && !process->parent;
    }
    array_resize(dump->processes, kept);
    return kept > 0;
}

bool dump_take(struct dump *dump, const struct dump_request *request, struct error *err)
{
    if (!procfs_check(err))
        return false;
    AUTO(gathering_deinit) struct gathering gathering = {0};
    renderer_init(&gathering.renderer, dump, request);
    array_each(pid, request->targets->pids)
        visit_tree(&gathering, *pid);
    bool is_wide = target_spec_is_wide(request->targets);
    if (is_wide && !visit_host(&gathering, err))
        return false;
    if (!dump_catch_threads(&gathering.renderer, gathering.sources, err))
        return false;
    renderer_finish(&gathering.renderer);
    return note_exits(dump, !is_wide) || explain_emptiness(dump, err);
}
