#include "targets/rank.h"

#include "base/text.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/object.h"
#include "proc/page_cache.h"

enum variable {
    TORCH_RANK,
    TORCH_SIZE,
    OPEN_MPI_RANK,
    OPEN_MPI_SIZE,
    PMI_RANK,
    PMI_SIZE,
    PMIX_RANK,
    SLURM_RANK,
    SLURM_STEP,
    SLURM_STEP_SIZE,
    SLURM_STEP_NODES,
    SLURM_SIZE,
    VARIABLE_COUNT,
};

static const char *const names[VARIABLE_COUNT] = {
    [TORCH_RANK] = "RANK",
    [TORCH_SIZE] = "WORLD_SIZE",
    [OPEN_MPI_RANK] = "OMPI_COMM_WORLD_RANK",
    [OPEN_MPI_SIZE] = "OMPI_COMM_WORLD_SIZE",
    [PMI_RANK] = "PMI_RANK",
    [PMI_SIZE] = "PMI_SIZE",
    [PMIX_RANK] = "PMIX_RANK",
    [SLURM_RANK] = "SLURM_PROCID",
    [SLURM_STEP] = "SLURM_STEP_ID",
    [SLURM_STEP_SIZE] = "SLURM_STEP_NUM_TASKS",
    [SLURM_STEP_NODES] = "SLURM_STEP_NUM_NODES",
    [SLURM_SIZE] = "SLURM_NTASKS",
};

/* Slurm numbers the steps that are not srun's from 2^32 down, which takes one more. */
#define DIGITS_MOST 9
#define NO_NUMBER (-1)

static long number_in(const struct py_variable *variable)
{
    size_t digits = strspn(variable->value, DIGITS);
    return digits && digits <= DIGITS_MOST && !variable->value[digits]
               ? strtol(variable->value, NULL, 10)
               : NO_NUMBER;
}

static struct rank make_rank(long number, long size)
{
    if (number == NO_NUMBER || (size != NO_NUMBER && number >= size))
        return (struct rank){0};
    return (struct rank){true, number, MAX(size, 0)};
}

/* A batch script is task 0 too, and so is the shell of `srun --pty`. */
static struct rank slurm_rank(const long *numbers)
{
    long size = numbers[numbers[SLURM_STEP_SIZE] > 0 ? SLURM_STEP_SIZE : SLURM_SIZE];
    bool is_in_step = numbers[SLURM_STEP] != NO_NUMBER && size > 1;
    return make_rank(numbers[SLURM_RANK] > 0 || is_in_step ? numbers[SLURM_RANK] : NO_NUMBER, size);
}

static struct rank_claims claims_of(const struct py_variable *variables)
{
    long numbers[VARIABLE_COUNT];
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        numbers[i] = number_in(&variables[i]);
    struct rank_claims claims = {
        .by = {
            /* Anything may be called RANK, so that one needs its size. */
            [LAUNCHER_TORCH] = make_rank(numbers[TORCH_RANK], MAX(numbers[TORCH_SIZE], 0)),
            [LAUNCHER_OPEN_MPI] = make_rank(numbers[OPEN_MPI_RANK], numbers[OPEN_MPI_SIZE]),
            [LAUNCHER_PMI] = make_rank(numbers[PMI_RANK], numbers[PMI_SIZE]),
            [LAUNCHER_PMIX] = make_rank(numbers[PMIX_RANK], NO_NUMBER),
            [LAUNCHER_SLURM] = slurm_rank(numbers),
        }};
    claims.may_spawn = !claims.by[LAUNCHER_TORCH].is_known &&
                       claims.by[LAUNCHER_SLURM].size == numbers[SLURM_STEP_NODES];
    return claims;
}

struct rank_claims rank_claims_parse(const char *block, size_t size)
{
    struct py_variable variables[VARIABLE_COUNT];
    py_environment_parse(block, size, names, VARIABLE_COUNT, variables);
    return claims_of(variables);
}

static bool read_once(struct rank_claims *claims, const struct py_runtime *runtime,
                      struct memory *memory)
{
    struct py_variable variables[VARIABLE_COUNT];
    if (!py_environment_read(runtime, memory, names, VARIABLE_COUNT, variables))
        return false;
    *claims = claims_of(variables);
    return true;
}

static bool has_torch_without_group(const struct py_runtime *runtime, struct memory *memory)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    if (!py_module_find(runtime, memory, "torch"))
        return false;
    uint64_t module = py_module_find(runtime, memory, "torch.distributed.distributed_c10d");
    uint64_t groups = py_attribute_get(runtime, memory, module, "_pg_map");
    return !groups || !memory_word(memory, groups + runtime->layout.dict.used);
}

bool rank_claims_read(struct rank_claims *claims, const struct py_runtime *runtime,
                      struct memory *memory)
{
    struct rank_claims again;
    if (!read_once(claims, runtime, memory))
        return false;
    claims->may_spawn = claims->may_spawn && has_torch_without_group(runtime, memory);
    return rank_claims_equal(claims, &(struct rank_claims){0}) ||
           (read_once(&again, runtime, memory) && rank_claims_equal(claims, &again));
}

bool rank_claims_equal(const struct rank_claims *a, const struct rank_claims *b)
{
    for (int launcher = 0; launcher < LAUNCHER_NONE; launcher++)
        if (!rank_equal(a->by[launcher], b->by[launcher]))
            return false;
    return true;
}

enum launcher rank_claims_choose(const struct rank_claims *claims,
                                 const struct rank_claims *inherited)
{
    enum launcher chosen = LAUNCHER_NONE;
    for (int launcher = 0; launcher < LAUNCHER_NONE; launcher++) {
        struct rank rank = claims->by[launcher], first = claims->by[chosen];
        if (!rank.is_known || (inherited && rank_equal(rank, inherited->by[launcher])))
            continue;
        if (chosen == LAUNCHER_NONE)
            chosen = launcher;
        else if (rank.size && rank.size == first.size && rank.number != first.number)
            return LAUNCHER_NONE; /* two places in one job: one is stale */
    }
    return chosen;
}

/* srun may have set the variables of PMI too. */
struct rank rank_claims_get(const struct rank_claims *claims, enum launcher chosen)
{
    struct rank rank = claims->by[chosen];
    bool is_sruns = chosen >= LAUNCHER_PMI && rank.number == claims->by[LAUNCHER_SLURM].number;
    return is_sruns && claims->may_spawn ? (struct rank){0} : rank;
}

bool rank_claims_show_launcher(const struct rank_claims *claims, enum launcher chosen,
                               const struct rank_claims *childs)
{
    enum launcher given = rank_claims_choose(childs, claims);
    if (given != chosen)
        return given < chosen;
    /* Rank 0 may start its peers. Any other is only the last that it has handed out. */
    struct rank own = claims->by[chosen];
    return own.number || own.size != childs->by[given].size;
}

bool script_is_launcher(const char *script)
{
    static const char *const launchers[] = {
        "torchrun",   "torch.distributed.run",     "torch.distributed.launch",
        "accelerate", "accelerate-launch",         "accelerate.commands.launch",
        "deepspeed",  "deepspeed.launcher.launch", "conda",
    };
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_equal(script, launchers[i]))
            return true;
    return false;
}
