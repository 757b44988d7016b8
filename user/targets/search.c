#include "targets/search.h"

#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"

struct search_job {
    pid_t pid;
    struct py_version forced;
    struct binary_cache *binaries;
    struct search search;
};

/* An exec maps the program before it sets the arguments. A main thread that has exited shows no
 * arguments either, but nor does it show anything else. */
static bool is_mid_exec(pid_t pid)
{
    size_t arguments = 0, vector = 0;
    free(procfs_read(pid, "cmdline", 1, &arguments));
    if (!arguments)
        free(procfs_read(pid, "auxv", 1, &vector));
    return vector;
}

/* The mappings are not kept: over many processes, they would be most of our memory. */
static void run_search(void *state, struct memory *memory)
{
    struct search_job *job = state;
    struct search *search = &job->search;
    struct live_space live;
    live_space_init(&live, job->pid);
    search->result =
        py_runtime_find(&search->runtime, &live.space, job->binaries, &job->forced, &search->why);
    space_deinit(&live.space);
    if (search->result != PY_FOUND)
        return;
    search->is_mid_exec = is_mid_exec(job->pid);
    process_origin_read(&search->origin, job->pid);
    search->cpu_time = process_cpu_time(job->pid);
    search->origin.app = app_read(job->pid, &search->runtime, memory);
    search->origin.pod = process_pod(job->pid, search->origin.cgroups);
}

static void discard_search(void *state)
{
    struct search_job *job = state;
    binary_cache_destroy(job->binaries);
    process_origin_deinit(&job->search.origin);
}

struct search search_for_python(pid_t pid, const struct py_version *forced,
                                struct binary_cache **binaries)
{
    struct live_memory live;
    live_memory_init(&live, pid);
    struct search_job job = {.pid = pid, .forced = *forced};
    if (!memory_is_set_aside(&live.memory)) {
        job.binaries = *binaries ?: binary_cache_create();
        bool ran = MEMORY_RUN(&live.memory, run_search, discard_search, &job);
        *binaries = job.binaries;
        if (ran)
            return job.search;
    }
    job.search.result = PY_UNREADABLE;
    error_set_aside(&job.search.why, pid);
    return job.search;
}

struct checkup_job {
    struct py_runtime runtime;
    struct checkup checkup;
};

static void run_checkup(void *state, struct memory *memory)
{
    struct checkup_job *job = state;
    job->checkup.phase = py_runtime_phase(&job->runtime, memory);
    job->checkup.has_live_rival =
        job->checkup.phase != PY_PHASE_ALIVE && py_runtime_has_live_rival(&job->runtime, memory);
}

static void discard_checkup(UNUSED void *state)
{
}

struct checkup search_check_runtime(const struct py_runtime *runtime, struct memory *memory)
{
    struct checkup_job job = {.runtime = *runtime};
    return MEMORY_RUN(memory, run_checkup, discard_checkup, &job)
               ? job.checkup
               : (struct checkup){.phase = PY_PHASE_ALIVE};
}

pid_t search_for_process(pid_t pid, struct error *err)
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
    return status.pid;
}

bool error_set_aside(struct error *err, pid_t pid)
{
    error_set(err, "a read of the memory of process %d does not return", pid);
    err->code = ETIMEDOUT;
    return error_remedy(err, "look for swapping, or for a file system or userfaultfd handler "
                             "that it waits for");
}
