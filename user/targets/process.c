#include "targets/process.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"

/* A free-threaded build may turn its GIL on, and an interpreter's address may be used again. */
#define GIL_RECHECK_INTERVAL (100 * MILLISECOND)
#define GIL_USERS_MOST 16384
#define MAIN_GIL 1

struct process {
    struct process_info info;
    uint32_t incarnation; /* tells it from the pid's last owner */
    struct space *space;
    struct live_space live;
    struct threads *threads;
    struct code_map *code; /* NULL until native frames are wanted */

    struct py_gil_range *gils;
    bool has_gil_news;
    /* By thread and interpreter: the interval in which its GIL was read, and below it that GIL. */
    struct map gil_users;

    void *attachment;
};

struct process *process_create(const struct process_info *info, struct space *space,
                               const struct process *forked_from)
{
    struct process *process = xcalloc(1, sizeof(*process));
    process->info = *info;
    process->incarnation = clock_now();
    live_space_init(&process->live, info->pid);
    process->space = space ?: &process->live.space;
    process->threads = threads_create(info->pid, &process->info.runtime, process->space->memory,
                                      forked_from ? forked_from->threads : NULL);
    if (!forked_from)
        return process;
    space_inherit(process->space, forked_from->space);
    array_each(gil, forked_from->gils)
        array_push(process->gils, *gil);
    return process;
}

void process_destroy(struct process *process)
{
    if (!process)
        return;
    free(process->attachment);
    map_free(&process->gil_users);
    array_free(process->gils);
    code_map_destroy(process->code);
    threads_destroy(process->threads);
    space_deinit(&process->live.space);
    process_origin_deinit(&process->info.origin);
    strings_free(&process->info.lineage);
    free(process);
}

const struct process_info *process_info(const struct process *process)
{
    return &process->info;
}

uint32_t process_incarnation(const struct process *process)
{
    return process->incarnation;
}

void process_note_cgroups(struct process *process, const char *cgroups)
{
    process_origin_move(&process->info.origin, cgroups);
}

void process_vacate_runtime(struct process *process)
{
    py_runtime_vacate(&process->info.runtime);
}

bool process_learn_rivals(struct process *process, const struct py_runtime *found)
{
    return py_runtime_learn_rivals(&process->info.runtime, found);
}

const struct mapping *process_mappings(const struct process *process)
{
    return process->space->mappings;
}

struct memory *process_memory(const struct process *process)
{
    return process->space->memory;
}

struct threads *process_threads(const struct process *process)
{
    return process->threads;
}

struct code_map *process_code_map(struct process *process, struct binary_cache *binaries)
{
    if (!process->code)
        process->code = code_map_create(process->space, binaries);
    return process->code;
}

struct py_subject process_subject(const struct process *process, const struct thread *thread,
                                  uint32_t copy)
{
    const struct thread_info *info = thread ? thread_info(thread) : &(struct thread_info){0};
    return (struct py_subject){
        .runtime = &process->info.runtime,
        .pid = process->info.pid,
        .tid = info->tid,
        .image = process->info.image,
        .incarnation = process->incarnation,
        .copy = copy,
        .ident = info->ident,
        .state = info->state,
        .find_state = true,
    };
}

struct gils_job {
    struct py_runtime runtime;
    struct py_gil_range *gils;
    uint64_t interpreter; /* whose GIL is asked for, or 0 */
    uint32_t gil;         /* left alone when it cannot be read */
};

static void run_gils(void *state, struct memory *memory)
{
    struct gils_job *job = state;
    const struct py_layout *layout = &job->runtime.layout;
    uint64_t address =
        job->interpreter ? memory_word(memory, job->interpreter + layout->interp.gil) : 0;
    if (!job->interpreter || (address && !py_gil_range_at(job->gils, address))) {
        array_free(job->gils);
        job->gils = py_gil_ranges(&job->runtime, memory);
    }
    if (!address)
        return;
    const struct py_gil_range *range = py_gil_range_at(job->gils, address);
    uint64_t owner = range ? range->interpreter : job->interpreter;
    job->gil = py_gil_is_enabled(&job->runtime, memory, job->interpreter)
                   ? MAIN_GIL + (uint32_t)memory_word(memory, owner + layout->interp.id)
                   : 0;
}

static void discard_gils(void *state)
{
    array_free(((struct gils_job *)state)->gils);
}

static uint32_t read_gils(struct process *process, uint64_t interpreter, uint32_t gil)
{
    AUTO(discard_gils) struct gils_job job = {process->info.runtime, NULL, interpreter, gil};
    array_each(range, process->gils)
        array_push(job.gils, *range);
    if (!MEMORY_RUN(process_memory(process), run_gils, discard_gils, &job))
        return gil;
    size_t count = array_length(job.gils);
    if (count && (count != array_length(process->gils) ||
                  memcmp(job.gils, process->gils, count * sizeof(*job.gils)) != 0)) {
        array_free(process->gils);
        process->gils = TAKE(job.gils);
        process->has_gil_news = true;
    }
    return job.gil;
}

const struct py_gil_range *process_gils(const struct process *process)
{
    return process->gils;
}

void process_locate_gils(struct process *process)
{
    read_gils(process, 0, 0);
}

bool process_take_gil_news(struct process *process)
{
    bool has_news = process->has_gil_news;
    process->has_gil_news = false;
    return has_news;
}

uint32_t process_gil_of(struct process *process, pid_t tid, uint64_t interpreter)
{
    const struct py_layout *layout = &process->info.runtime.layout;
    uint32_t gil = layout->free_threaded ? 0 : MAIN_GIL;
    if (layout->interp.gil == FIELD_ABSENT || !interpreter)
        return gil;
    uint64_t key = hash_bytes((uint64_t[]){tid, interpreter}, 2 * sizeof(uint64_t));
    uint64_t interval = (uint32_t)(clock_now() / GIL_RECHECK_INTERVAL);
    const uint64_t *known = map_find(&process->gil_users, key);
    if (known && *known >> 32 == interval)
        return (uint32_t)*known;
    gil = read_gils(process, interpreter, known ? (uint32_t)*known : gil);
    if (map_length(&process->gil_users) == GIL_USERS_MOST)
        map_free(&process->gil_users);
    map_put(&process->gil_users, key, interval << 32 | gil);
    return gil;
}

void *process_attachment(struct process *process, size_t size)
{
    if (!process->attachment)
        process->attachment = xcalloc(1, size);
    return process->attachment;
}
