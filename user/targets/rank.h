/* A process's place in a distributed job, as its environment claims it. Only these numbers are
 * taken from there. Children inherit them, so rank_watch.h decides of whom a claim is true. */
#pragma once

#include "cpython/runtime.h"

/* A zeroed struct is no rank. */
struct rank {
    bool is_known;
    uint32_t number;
    uint32_t size; /* of the job; 0 when that is not said */
};

/* In the order in which they start each other, the innermost first. */
enum launcher {
    LAUNCHER_TORCH,
    LAUNCHER_OPEN_MPI,
    LAUNCHER_PMI,
    LAUNCHER_PMIX,
    LAUNCHER_SLURM,
    LAUNCHER_NONE,
};

struct rank_claims {
    struct rank by[LAUNCHER_NONE + 1]; /* the last is never known */
    /* srun has started one task on each node, and this one may yet hand its node to
     * torch.multiprocessing.spawn. It is no part of what is inherited, or compared. */
    bool may_spawn;
};

/* `block` is as /proc/PID/environ, with a NUL after its `size` bytes. */
struct rank_claims rank_claims_parse(const char *block, size_t size);
/* From os.environ. False as py_environment_read, and when two readings disagree. */
bool rank_claims_read(struct rank_claims *claims, const struct py_runtime *runtime,
                      struct memory *memory);
bool rank_claims_equal(const struct rank_claims *a, const struct rank_claims *b);

/* Whose claim counts, of those that are not among the `inherited`, which may be NULL. */
enum launcher rank_claims_choose(const struct rank_claims *claims,
                                 const struct rank_claims *inherited);
/* The chosen claim, unless it is too early to tell. */
struct rank rank_claims_get(const struct rank_claims *claims, enum launcher chosen);
/* Whether a child's claims show that the process starts the ranks of a job, and is none of them. */
bool rank_claims_show_launcher(const struct rank_claims *claims, enum launcher chosen,
                               const struct rank_claims *childs);
/* Whether the script or module is known to start the real program as its child. */
bool script_is_launcher(const char *script);

static inline bool rank_equal(struct rank a, struct rank b)
{
    return a.is_known == b.is_known && a.number == b.number && a.size == b.size;
}
