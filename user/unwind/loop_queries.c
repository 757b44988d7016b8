#include "unwind/loop_queries.h"

#include "base/util.h"
#include "cpython/asyncio.h"
#include "cpython/environment.h"
#include "cpython/object.h"
#include "proc/page_cache.h"
#include "proc/procfs.h"

static void discard_nothing(UNUSED void *state)
{
}

struct module_job {
    struct py_runtime runtime;
    bool (*test)(const struct py_runtime *runtime, struct memory *memory);
    bool is_met;
};

static void run_module_test(void *state, struct memory *memory)
{
    struct module_job *job = state;
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    job->is_met = job->test(&job->runtime, memory);
}

static bool has_uvloop(const struct py_runtime *runtime, struct memory *memory)
{
    return py_module_find(runtime, memory, "uvloop.loop");
}

static bool has_hub(const struct py_runtime *runtime, struct memory *memory)
{
    uint64_t module = py_module_find(runtime, memory, "gevent.hub");
    uint64_t class = py_attribute_get(runtime, memory, module, "Hub");
    uint64_t counter = py_attribute_get(runtime, memory, class, "_hub_counter");
    struct py_integer count;
    return counter && py_integer_read(runtime, memory, counter, &count) && count.magnitude;
}

bool loop_query_has_uvloop(struct process *process)
{
    struct module_job job = {process_info(process)->runtime, .test = has_uvloop};
    return MEMORY_RUN(process_memory(process), run_module_test, discard_nothing, &job) &&
           job.is_met;
}

bool loop_query_has_hub(struct process *process)
{
    struct module_job job = {process_info(process)->runtime, .test = has_hub};
    return MEMORY_RUN(process_memory(process), run_module_test, discard_nothing, &job) &&
           job.is_met;
}

struct main_greenlet_job {
    struct py_runtime runtime;
    uint64_t hub_frame;
    struct py_main_greenlet main;
};

static void run_main_greenlet_search(void *state, struct memory *memory)
{
    struct main_greenlet_job *job = state;
    job->main = py_main_greenlet_find(&job->runtime, memory, job->hub_frame);
}

struct py_main_greenlet loop_query_main_greenlet(struct process *process, uint64_t hub_frame)
{
    struct main_greenlet_job job = {process_info(process)->runtime, .hub_frame = hub_frame};
    MEMORY_RUN(process_memory(process), run_main_greenlet_search, discard_nothing, &job);
    return job.main;
}

struct origin_job {
    struct py_runtime runtime;
    uint64_t interpreter, state;
    pid_t fork_pid;
    enum loop_origin origin;
};

static bool is_in_context(const struct py_asyncio_layout *layout, struct memory *memory,
                          uint64_t state)
{
    uint64_t context = memory_word(memory, state + layout->thread_context);
    return context && (uint32_t)memory_word(memory, context + layout->context_entered);
}

/* asyncio disowns its running loop in a child. A loop that has merely ended since the snapshot is
 * not running either, but has left the Context of its step. */
static void run_origin_search(void *state, struct memory *memory)
{
    struct origin_job *job = state;
    struct py_asyncio asyncio = {0};
    if (py_asyncio_find(&asyncio, &job->runtime, memory, job->interpreter, &(struct error){0}) !=
        PY_ASYNCIO_FOUND)
        return;
    asyncio.fork_pid = job->fork_pid;
    bool was_in_step = is_in_context(&asyncio.layout, memory, job->state);
    /* Without _asyncio, the running loop is kept where it cannot be read. */
    if (!asyncio.task_type || py_asyncio_running_loop(&asyncio, &job->runtime, memory, job->state))
        job->origin = LOOP_ORIGIN_OWN;
    else if (was_in_step && is_in_context(&asyncio.layout, memory, job->state))
        job->origin = LOOP_ORIGIN_PARENT;
}

enum loop_origin loop_query_origin(struct process *process, uint64_t interpreter, uint64_t state)
{
    const struct process_info *info = process_info(process);
    struct origin_job job = {info->runtime, interpreter, state,
                             .fork_pid = procfs_pid_if_forked(info->pid)};
    if (!job.fork_pid)
        return procfs_is_alive(info->pid) ? LOOP_ORIGIN_OWN : LOOP_ORIGIN_UNKNOWN;
    MEMORY_RUN(process_memory(process), run_origin_search, discard_nothing, &job);
    return job.origin;
}
