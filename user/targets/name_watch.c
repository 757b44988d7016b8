#include "targets/name_watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "targets/place.h"
#include "targets/targets.h"

#define FIRST_PAUSE (100 * MILLISECOND)
#define GROWTH 2
/* The first look at this age is the last. */
#define SETTLED (60 * SECOND)

struct name_look {
    pid_t pid;
    struct py_runtime runtime;
    bool has_run; /* else its app is as it was */
    struct process_origin origin;
};

static bool may_lack_pod(const struct process_origin *origin)
{
    return *origin->container && !(*origin->pod.name && *origin->pod.container);
}

static void run_names(void *state, struct memory *memory)
{
    struct name_look *job = state;
    struct process_origin *origin = &job->origin;
    /* What could be read once stays, as when the interpreter is being torn down. */
    struct app app = job->has_run ? app_read(job->pid, &job->runtime, memory) : origin->app;
    if (*app.name && (app.is_given || !origin->app.is_given))
        origin->app = app;
    if (!may_lack_pod(origin))
        return;
    struct pod pod = process_pod(job->pid, origin->cgroups);
    if (*pod.name || (*pod.container && !*origin->pod.name))
        origin->pod = pod;
}

static void discard_names(void *state)
{
    process_origin_deinit(&((struct name_look *)state)->origin);
}

void name_watch_inherit(struct targets *targets, pid_t pid, struct process_origin *origin)
{
    struct task_stat stat;
    if (!origin->app.is_parents || !procfs_stat(pid, &stat))
        return;
    const struct process *parent = targets_find(targets, stat.parent);
    if (parent)
        origin->app = process_info(parent)->origin.app;
}

void name_watch_start(struct targets *targets, struct candidate *candidate)
{
    uint64_t now = clock_now();
    candidate->names = (struct name_watch){now, .due = now + FIRST_PAUSE};
    candidate->rank.due = MIN(candidate->rank.due, candidate->names.due);
    targets->ranks_due = MIN(targets->ranks_due, candidate->rank.due);
}

void name_watch_look(struct targets *targets, struct candidate *candidate, uint64_t now)
{
    struct name_watch *watch = &candidate->names;
    if (now < watch->due)
        return;
    uint64_t age = now - watch->since;
    watch->due = age < SETTLED ? watch->since + GROWTH * age : NEVER;
    const struct process_info *info = process_info(candidate->python);
    uint64_t cpu_time = process_cpu_time(candidate->pid);
    struct name_look job = {candidate->pid, info->runtime,
                            .has_run = !cpu_time || cpu_time != watch->cpu_time};
    if (!job.has_run && !may_lack_pod(&info->origin))
        return;
    process_origin_copy(&job.origin, &info->origin);
    struct live_memory live;
    live_memory_init(&live, candidate->pid);
    if (!MEMORY_RUN(&live.memory, run_names, discard_names, &job))
        return;
    watch->cpu_time = cpu_time;
    if (process_origin_has_same_labels(&job.origin, &info->origin))
        process_origin_deinit(&job.origin);
    else
        place_relabel(targets, candidate, job.origin, clock_now());
}
