/* What an environment says of a rank. */
#include "support/test.h"
#include "targets/rank.h"

#define NO_RANK (-1)

static struct rank_claims claims_in(const char *words)
{
    char *block = textf("%s", words);
    for (char *space = block; (space = strchr(space, ' '));)
        *space++ = '\0';
    return rank_claims_parse(block, strlen(words));
}

static long rank_of(const char *words, const char *parents)
{
    struct rank_claims claims = claims_in(words), inherited = claims_in(parents);
    struct rank rank = claims.by[rank_claims_choose(&claims, &inherited)];
    return rank.is_known ? (long)rank.number : NO_RANK;
}

Test(ranks, each_launchers_variables_are_read_and_nothing_like_them)
{
    static const struct {
        const char *words;
        long rank;
    } cases[] = {
        {"A=b RANK=0 WORLD_SIZE=1", 0},
        {"OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 PMIX_RANK=5", 5},
        {"PMI_RANK=7 PMI_SIZE=8", 7},
        {"PMIX_RANK=100000", 100000},
        {"SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=2", 0},
        {"SLURM_PROCID=3 SLURM_STEP_ID=1 SLURM_NTASKS=4", 3},
        {"RANK=1 RANK=2 WORLD_SIZE=4", 1},
        /* A batch script, salloc's shell, and `srun --pty`. */
        {"SLURM_PROCID=0 SLURM_NTASKS=4", NO_RANK},
        {"SLURM_PROCID=0 SLURM_STEP_ID=4294967290 SLURM_NTASKS=4", NO_RANK},
        {"SLURM_PROCID=0 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1 SLURM_NTASKS=4", NO_RANK},
        {"RANK=1", NO_RANK},
        {"RANK=4 WORLD_SIZE=4", NO_RANK},
        {"RANK=-1 WORLD_SIZE=4", NO_RANK},
        {"RANK=1st WORLD_SIZE=4", NO_RANK},
        {"RANK= RANK WORLD_SIZE=4", NO_RANK},
        {"LOCAL_RANK=1 RAN=1 RANKS=1 =1 WORLD_SIZE=4", NO_RANK},
        {"PMI_RANK=99999999999999999999999", NO_RANK},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_eq(rank_of(cases[i].words, ""), cases[i].rank, "%s", cases[i].words);
}

Test(ranks, of_several_the_innermost_counts)
{
    const char *srun = "SLURM_PROCID=1 SLURM_NTASKS=2";
    cr_assert_eq(rank_of(textf("%s RANK=9 WORLD_SIZE=16", srun), ""), 9);
    cr_assert_eq(rank_of(textf("%s RANK=0 WORLD_SIZE=2", srun), srun), 0);
    cr_assert_eq(rank_of(textf("%s RANK=0 WORLD_SIZE=2", srun), "RANK=0 WORLD_SIZE=2"), 1);
    cr_assert_eq(rank_of(textf("%s RANK=0 WORLD_SIZE=2", srun), ""), NO_RANK);
    cr_assert_eq(rank_of(srun, textf("%s RANK=1 WORLD_SIZE=2", srun)), NO_RANK);
}

static bool is_launcher(const char *words, const char *childs)
{
    struct rank_claims claims = claims_in(words), child = claims_in(childs);
    return rank_claims_show_launcher(&claims, rank_claims_choose(&claims, NULL), &child);
}

Test(ranks, children_show_a_launcher)
{
    cr_assert(is_launcher("PMI_RANK=0", "PMI_RANK=0 RANK=0 WORLD_SIZE=2"));
    cr_assert(is_launcher("RANK=0 WORLD_SIZE=2", "RANK=0 WORLD_SIZE=16"));
    cr_assert(is_launcher("RANK=3 WORLD_SIZE=4", "RANK=0 WORLD_SIZE=4"));
    cr_assert(!is_launcher("RANK=0 WORLD_SIZE=4", "RANK=1 WORLD_SIZE=4"));
    cr_assert(!is_launcher("RANK=3 WORLD_SIZE=4", "RANK=3 WORLD_SIZE=4"));
    cr_assert(!is_launcher("RANK=3 WORLD_SIZE=4", ""));
}
