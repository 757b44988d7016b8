#include "heap/look.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "targets/search.h"
#include "targets/targets.h"

#define ROLLUP_MOST (8 * KIB)

struct source_search {
    const struct target_spec *spec;
    struct error **problems;
};

static void on_missed(void *context, pid_t parent, enum py_search result, const struct error *why)
{
    const struct source_search *search = context;
    bool is_harmless =
        result == PY_ABSENT ? search->spec->subprocesses : parent && why->code == ESRCH;
    if (!is_harmless)
        array_push(*search->problems, *why);
}

static struct heap_source source_of(const struct process_info *info)
{
    return (struct heap_source){
        .pid = info->pid,
        .parent = info->parent,
        .is_fork = procfs_pid_if_forked(info->pid),
        .birth = procfs_birth(info->pid),
        .title = process_title(&info->origin, info->pid),
        .runtime = info->runtime,
    };
}

static int oldest_first(const void *left, const void *right)
{
    const struct heap_source *a = left, *b = right;
    return COMPARE(a->birth, b->birth) ?: COMPARE(a->pid, b->pid);
}

struct heap_source *heap_sources_find(const struct target_spec *spec, struct error **problems,
                                      struct error *err)
{
    AUTO(targets_destroyp) struct targets *targets = targets_create(spec, false, err);
    if (!targets)
        return NULL;
    struct source_search search = {spec, problems};
    targets_attach(targets, &(struct target_hooks){.context = &search, .missed = on_missed});
    struct heap_source *sources = NULL;
    for (size_t i = 0; i < targets_count(targets); i++) {
        const struct process_info *info = process_info(targets_at(targets, i));
        if (census_supports(&info->runtime, err)) {
            array_push(sources, source_of(info));
        } else {
            error_prefix(err, "process %d", info->pid);
            array_push(*problems, *err);
        }
    }
    array_sort(sources, oldest_first);
    if (!sources && *problems) {
        *err = **problems;
    } else if (!sources) {
        error_set(err, "none of those processes runs Python");
        error_remedy(err, "see which do with 'pybpf ps'");
    }
    return sources;
}

static bool find_runtime(struct py_runtime *runtime, struct core *core,
                         const struct py_version *forced, struct error *err)
{
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    enum py_search result = py_runtime_find(runtime, &core->space, binaries, forced, err);
    if (result == PY_ABSENT)
        return error_remedy(err, "give the core of a running Python");
    return result == PY_FOUND && census_supports(runtime, err);
}

struct heap_source *heap_sources_of_core(const char *path, const struct py_version *forced,
                                         struct error **problems, struct error *err)
{
    AUTO(core_closep) struct core *core = core_open(path, err);
    if (!core)
        return NULL;
    struct heap_source source = {.pid = core->space.pid}, *sources = NULL;
    bool is_found = find_runtime(&source.runtime, core, forced, err);
    struct error damage;
    bool is_whole = core_check_whole(core, &damage);
    if (!is_found) {
        if (is_whole)
            error_prefix(err, "%s", path);
        else
            *err = damage;
        return NULL;
    }
    if (!is_whole)
        array_push(*problems, damage);
    source.title = xasprintf("a core of %s", text_base_name(core->executable));
    source.core = TAKE(core);
    array_push(sources, source);
    return sources;
}

void heap_sources_free(struct heap_source **sources)
{
    array_each(source, *sources) {
        free(source->title);
        core_close(source->core);
    }
    array_free(*sources);
}

bool heap_source_is_alive(pid_t pid, uint64_t birth)
{
    return procfs_is_alive(pid) && procfs_birth(pid) == birth;
}

struct look_job {
    pid_t pid;
    struct py_runtime runtime;
    heap_progress *progress;
    struct heap_look look;
    bool is_taken;
    struct error err;
};

static uint64_t rollup_size(const char *rollup, const char *key)
{
    const char *line = rollup ? strstr(rollup, key) : NULL;
    return line ? strtoull(line + strlen(key), NULL, 10) * KIB : 0;
}

static void read_rollup(struct heap_look *look, pid_t pid)
{
    AUTO_FREE char *rollup = procfs_read(pid, "smaps_rollup", ROLLUP_MOST, NULL);
    look->pss = rollup_size(rollup, "\nPss:");
    look->private_size =
        rollup_size(rollup, "\nPrivate_Clean:") + rollup_size(rollup, "\nPrivate_Dirty:");
}

/* Each exec puts the main stack somewhere else. */
static uint64_t image_of(const struct space *space)
{
    array_each(mapping, space->mappings)
        if (text_equal(mapping->path, "[stack]"))
            return mapping->end;
    return 0;
}

static void run_look(void *state, UNUSED struct memory *memory)
{
    struct look_job *job = state;
    struct live_space live;
    live_space_init(&live, job->pid);
    struct census_request request = {
        .runtime = &job->runtime, .space = &live.space, .is_live = true, .progress = job->progress};
    read_rollup(&job->look, job->pid);
    job->is_taken = live.space.refresh(&live.space, &job->err) &&
                    census_take(&job->look.census, &request, &job->err);
    job->look.image = image_of(&live.space);
    space_deinit(&live.space);
}

static void discard_look(void *state)
{
    heap_look_deinit(&((struct look_job *)state)->look);
}

bool heap_look_take(struct heap_look *look, const struct heap_source *source,
                    heap_progress *progress, struct error *err)
{
    if (source->core) {
        struct census_request request = {
            .runtime = &source->runtime, .space = &source->core->space, .progress = progress};
        return census_take(&look->census, &request, err);
    }
    struct live_memory live;
    live_memory_init(&live, source->pid);
    struct look_job job = {.pid = source->pid, .runtime = source->runtime, .progress = progress};
    if (!MEMORY_RUN(&live.memory, run_look, discard_look, &job))
        return error_set_aside(err, source->pid);
    *look = job.look;
    *err = job.err;
    if (heap_source_is_alive(source->pid, source->birth))
        return job.is_taken;
    /* An interpreter takes its heap apart before it exits. */
    look->census.is_cut = true;
    error_set(err, "process %d exited before it could be read", source->pid);
    err->code = ESRCH;
    return job.is_taken;
}

void heap_look_deinit(struct heap_look *look)
{
    census_deinit(&look->census);
}
