/* sweep_tasks PID SECONDS [without-bpf]: sweeps again and again, and does nothing with the tasks.
 * Prints the sweeps, the tasks found suspended, running, unproved and unreadable, and the CPU time
 * in seconds.
 */
#include "base/clock.h"
#include "capture/task_sweep.h"

static void count(void *context, const struct py_task *task, const struct snapshot *snapshot)
{
    (void)snapshot;
    ((size_t *)context)[task->is_running]++;
}

static bool sweep(struct sweep_request *request, double seconds, struct error *err)
{
    AUTO(task_sweeper_destroyp) struct task_sweeper *sweeper = task_sweeper_create();
    struct sweep_totals all = {0}, totals;
    size_t sweeps = 0, found[2] = {0};
    request->context = found;
    for (uint64_t end = clock_now() + (uint64_t)(seconds * SECOND); clock_now() < end; sweeps++) {
        if (!task_sweeper_sweep(sweeper, request, &totals, err))
            return false;
        all.unproved += totals.unproved;
        all.unreadable += totals.unreadable;
        all.cpu_time += totals.cpu_time;
    }
    printf("%zu %zu %zu %zu %zu %f\n", sweeps, found[0], found[1], all.unproved, all.unreadable,
           (double)all.cpu_time / SECOND);
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    static struct live_space live;
    static struct py_runtime runtime;
    struct error err;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    live_space_init(&live, pid);
    struct sweep_request request = {
        .subject = {&runtime, .pid = pid}, .memory = live.space.memory, .visit = count};
    request.choice = argc > 3 ? SAMPLER_POLL : SAMPLER_AUTO;
    if (py_runtime_find(&runtime, &live.space, binary_cache_create(), &(struct py_version){0},
                        &err) == PY_FOUND &&
        sweep(&request, strtod(argv[2], NULL), &err))
        return 0;
    fprintf(stderr, "%s\n", err.cause);
    return 1;
}
