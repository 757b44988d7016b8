#include "targets/rank_watch.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "targets/name_watch.h"
#include "targets/place.h"
#include "targets/search.h"
#include "targets/targets.h"

#define ENVIRONMENT_MOST (2 * MIB)
#define ANCESTORS_ASKED 32
#define CHILDREN_ASKED 16
/* A program sets its rank soon after its imports, so looks get rarer as it ages. */
#define PAUSES_PER_AGE 8
#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define LONGEST_PAUSE_OF_A_RANK (2 * SECOND)
/* All looks together take no more than this part of a CPU. */
#define LOOKS_SHARE 400
#define LOOKS_SHARE_FRUGAL 10000
/* A process that is alone, and has no rank, has no other to be told from. */
#define LOOKS_SHARE_ALONE 20000

struct claims_job {
    struct py_runtime runtime;
    struct rank_claims claims;
    bool is_read;
};

static void run_claims(void *state, struct memory *memory)
{
    struct claims_job *job = state;
    job->is_read = rank_claims_read(&job->claims, &job->runtime, memory);
}

static void discard_claims(UNUSED void *state)
{
}

static bool read_present(pid_t pid, const struct py_runtime *runtime, struct rank_claims *claims)
{
    struct live_memory live;
    live_memory_init(&live, pid);
    struct claims_job job = {.runtime = *runtime};
    if (!MEMORY_RUN(&live.memory, run_claims, discard_claims, &job) || !job.is_read)
        return false;
    *claims = job.claims;
    return true;
}

/* Those that it was started with. Another user's process, such as Slurm's, has none. */
static bool read_initial(pid_t pid, struct rank_claims *claims)
{
    size_t size;
    AUTO_FREE char *block = procfs_read(pid, "environ", ENVIRONMENT_MOST, &size);
    bool is_private = !block && (errno == EACCES || errno == EPERM);
    *claims = block ? rank_claims_parse(block, size) : (struct rank_claims){0};
    return block || is_private;
}

struct relative {
    bool is_read;
    bool may_be_rank; /* it is no shell or other wrapper */
    struct rank_claims claims;
};

static struct relative ask_python(pid_t pid, const struct py_runtime *runtime, const char *script)
{
    struct relative python = {.may_be_rank = !script_is_launcher(script)};
    python.is_read =
        read_present(pid, runtime, &python.claims) || read_initial(pid, &python.claims);
    return python;
}

static struct relative ask(struct targets *targets, pid_t pid)
{
    const struct process *known = targets_find(targets, pid);
    if (known)
        return ask_python(pid, &process_info(known)->runtime, process_info(known)->origin.script);
    struct search search =
        search_for_python(pid, &targets->spec->python_version, &targets->binaries);
    struct relative relative = {.may_be_rank = search.result == PY_UNSUPPORTED};
    if (search.result == PY_FOUND)
        relative = ask_python(pid, &search.runtime, search.origin.script);
    else
        relative.is_read = read_initial(pid, &relative.claims);
    process_origin_deinit(&search.origin);
    return relative;
}

/* A claim is true of the first Python that got it, from the nearest ancestor that lacks it. A fork
 * that has changed nothing is never that, even if its parent has gone. */
static enum launcher ask_ancestors(struct targets *targets, pid_t pid,
                                   const struct rank_claims *claims)
{
    struct task_stat stat;
    struct rank_claims initial;
    if (!procfs_stat(pid, &stat) ||
        (stat.is_plain_fork && read_initial(pid, &initial) && rank_claims_equal(claims, &initial)))
        return LAUNCHER_NONE;
    for (int i = 0; i < ANCESTORS_ASKED; i++) {
        if (!stat.parent)
            return rank_claims_choose(claims, NULL);
        struct relative ancestor = ask(targets, stat.parent);
        if (ancestor.is_read && !rank_claims_equal(claims, &ancestor.claims))
            return rank_claims_choose(claims, &ancestor.claims);
        if (!ancestor.is_read || ancestor.may_be_rank || !procfs_stat(stat.parent, &stat))
            break;
    }
    return LAUNCHER_NONE;
}

static bool starts_ranks(struct targets *targets, pid_t pid, const struct rank_watch *watch)
{
    AUTO_ARRAY pid_t *children = procfs_children(pid);
    for (size_t i = 0; i < MIN(array_length(children), CHILDREN_ASKED); i++) {
        struct relative child = ask(targets, children[i]);
        if (child.is_read &&
            rank_claims_show_launcher(&watch->claims, watch->chosen, &child.claims))
            return true;
    }
    return false;
}

static struct rank judge(struct targets *targets, struct candidate *candidate,
                         const struct rank_claims *claims, const char *script)
{
    struct rank_watch *watch = &candidate->rank;
    if (!rank_claims_equal(claims, &watch->claims)) {
        bool may_be_rank =
            !script_is_launcher(script) && !rank_claims_equal(claims, &(struct rank_claims){0});
        watch->claims = *claims;
        watch->chosen =
            may_be_rank ? ask_ancestors(targets, candidate->pid, claims) : LAUNCHER_NONE;
    }
    if (watch->chosen != LAUNCHER_NONE && starts_ranks(targets, candidate->pid, watch))
        watch->chosen = LAUNCHER_NONE;
    return rank_claims_get(claims, watch->chosen);
}

static void start(struct targets *targets, struct rank_watch *watch, struct rank_claims claims)
{
    uint64_t now = clock_now();
    *watch = (struct rank_watch){claims, LAUNCHER_NONE, now, .due = now + SHORTEST_PAUSE};
    targets->ranks_due = MIN(targets->ranks_due, watch->due);
}

void rank_watch_begin(struct targets *targets, struct candidate *candidate,
                      struct process_info *info)
{
    start(targets, &candidate->rank, (struct rank_claims){0});
    struct relative self = ask_python(candidate->pid, &info->runtime, info->origin.script);
    info->origin.rank = judge(targets, candidate, &self.claims, info->origin.script);
}

void rank_watch_fork(struct targets *targets, struct candidate *child,
                     const struct candidate *parent, struct process_info *info)
{
    start(targets, &child->rank, parent->rank.claims);
    info->origin.rank = (struct rank){0};
}

/* A process that has not run has changed no variable, but a child of it may have. */
static bool read_again(struct candidate *candidate, struct rank_claims *claims)
{
    uint64_t cpu_time = process_cpu_time(candidate->pid);
    *claims = candidate->rank.claims;
    if (cpu_time && cpu_time == candidate->rank.cpu_time)
        return true;
    bool is_read = read_present(candidate->pid, &process_info(candidate->python)->runtime, claims);
    candidate->rank.cpu_time = is_read ? cpu_time : 0;
    return is_read;
}

static void look(struct targets *targets, struct candidate *candidate, uint64_t now)
{
    uint64_t began = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    name_watch_look(targets, candidate, now); /* here, to share one budget */
    const struct process_info *info = process_info(candidate->python);
    struct rank_watch *watch = &candidate->rank;
    struct rank_claims claims;
    struct rank rank = read_again(candidate, &claims)
                           ? judge(targets, candidate, &claims, info->origin.script)
                           : info->origin.rank;
    uint64_t cost = clock_read(CLOCK_PROCESS_CPUTIME_ID) - began;
    uint64_t pause = MIN(MAX((now - watch->since) / PAUSES_PER_AGE, SHORTEST_PAUSE),
                         rank.is_known ? LONGEST_PAUSE_OF_A_RANK : LONGEST_PAUSE);
    size_t count = targets_count(targets);
    uint64_t each = targets->is_frugal ? LOOKS_SHARE_FRUGAL : LOOKS_SHARE;
    uint64_t share = count == 1 && !rank.is_known ? LOOKS_SHARE_ALONE : each * count;
    watch->due = now + MAX(pause, cost * share);
    if (!rank_equal(rank, info->origin.rank))
        place_change_rank(targets, candidate, rank, clock_now());
}

void targets_review_ranks(struct targets *targets, uint64_t now)
{
    if (now < targets->ranks_due)
        return;
    targets->ranks_due = now + LONGEST_PAUSE;
    for (size_t i = targets_count(targets); i-- > 0;) {
        struct candidate *candidate =
            candidate_find(targets, process_info(targets_at(targets, i))->pid);
        if (now >= candidate->rank.due)
            look(targets, candidate, now);
        targets->ranks_due = MIN(targets->ranks_due, candidate->rank.due);
    }
}
