/* Which processes have a rank, where it is shown, and `report --compare-by` on recordings. */
#include "support/core.h"
#include "support/dump.h"
#include "support/namespace.h"
#include "support/recording.h"

#define NO_RANK (-1)
#define SRUN_TASK_1 "SLURM_PROCID=1", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2"

static struct process *start_with(const char *role, const char *const environment[])
{
    return python_start_target(python_default(), ARGS("ranks.py", role),
                               &(struct process_options){.environment = environment});
}

static long rank_in(json_t *object)
{
    json_t *rank = json_object_get(object, "rank");
    cr_assert(json_is_integer(rank) || json_is_null(rank));
    return json_is_null(rank) ? NO_RANK : json_integer_value(rank);
}

static long dumped_rank(const char *option, const char *target)
{
    return rank_in(json_array_get(DUMP(option, target), 0));
}

/* Of every Python in the test's namespace, in the order of their birth, as in "- 0 1". */
static const char *listed_ranks(void)
{
    json_t *list = json_loads(RUN_PYBPF("ps", "--json")->out, 0, NULL);
    const char *ranks = "";
    for (size_t i = 0; i < json_array_size(list); i++) {
        long rank = rank_in(json_array_get(list, i));
        ranks = textf("%s%s%s", ranks, i ? " " : "", rank == NO_RANK ? "-" : textf("%ld", rank));
    }
    json_decref(list);
    return ranks;
}

TestEachPython(ranks, one_that_the_program_sets_is_read)
{
    struct process *target = START_TARGET(python, "ranks.py", "plain", "RANK=12", "WORLD_SIZE=16");
    cr_assert_eq(dumped_rank("-p", target->pid_text), 12);
}

Test(ranks, text_shows_them_only_where_there_are_any)
{
    pid_namespace_enter();
    struct process *other = start_with("plain", ARGS("RANK=1", "SECRET=hunter2"));
    assert_lacks(RUN_PYBPF("ps")->out, "RANK");
    assert_lacks(RUN_PYBPF("dump", "-p", other->pid_text)->out, "Rank");
    struct process *target = start_with("plain", ARGS("OMPI_COMM_WORLD_RANK=0"));
    const char *list = RUN_PYBPF("ps")->out;
    assert_contains(list, "CONTAINER  RANK  ");
    assert_contains(list, "-          0     ");
    assert_contains(RUN_PYBPF("dump", "-p", target->pid_text)->out, ")\nRank 0\n");
    const char *theirs = RUN_SCRIPT("py-spy dump -p %s", target->pid_text)->out;
    assert_contains(theirs, "wait (");
    assert_lacks(theirs, "Rank");
}

Test(ranks, a_new_title_does_not_hide_it)
{
    struct process *target = start_with("retitled", ARGS("RANK=3", "WORLD_SIZE=4"));
    assert_lacks(RUN("cat", textf("/proc/%d/environ", target->pid))->out, "=");
    cr_assert_eq(dumped_rank("-p", target->pid_text), 3);
}

Test(ranks, workers_and_programs_of_a_rank_have_none)
{
    pid_namespace_enter();
    start_with("loaders", ARGS("RANK=2", "WORLD_SIZE=4"));
    cr_assert_str_eq(listed_ranks(), "2 - - - -"); /* one is multiprocessing's resource tracker */
}

Test(ranks, a_core_has_it_unless_it_is_a_workers)
{
    struct process *target = start_with("loaders", ARGS("RANK=2", "WORLD_SIZE=4"));
    pid_t pid = (pid_t)number_after(target->out, "spawn is ");
    cr_assert_eq(dumped_rank("--core", make_core(target)), 2);
    struct process worker = {.pid = pid, .pid_text = textf("%d", pid)};
    cr_assert_eq(dumped_rank("--core", make_core(&worker)), NO_RANK);
}

Test(ranks, an_agent_under_srun_has_none_and_its_ranks_have_their_own)
{
    pid_namespace_enter();
    struct process *agent = start_with("agent", ARGS(SRUN_TASK_1));
    cr_assert_str_eq(listed_ranks(), "- 0 1");
    cr_assert_eq(dumped_rank("-p", agent->pid_text), NO_RANK);
}

Test(ranks, the_only_task_of_a_node_has_it_unless_it_has_torch)
{
    struct process *target = start_with("plain", ARGS(SRUN_TASK_1, "SLURM_STEP_NUM_NODES=2"));
    cr_assert_eq(dumped_rank("-p", target->pid_text), 1);
}

Test(ranks, shells_and_launchers_pass_it_on)
{
    const char *python = python_default()->path, *script = target_path("ranks.py");
    const char *launcher =
        scratch_write("accelerate", "import subprocess, sys\nsubprocess.call(sys.argv[1:])\n");
    pid_namespace_enter();
    process_wait_for(START("env", SRUN_TASK_1, python, launcher, "sh", "-c", "\"$@\"; true", "sh",
                           python, script, "plain"),
                     "ready");
    cr_assert_str_eq(listed_ranks(), "- 1");
}

Test(ranks, the_nearest_launcher_wins_over_what_it_inherited)
{
    pid_namespace_enter();
    process_wait_for(START("env", "RANK=0", "WORLD_SIZE=4", "sh", "-c",
                           "OMPI_COMM_WORLD_RANK=3 \"$@\"; true", "sh", python_default()->path,
                           target_path("ranks.py"), "plain"),
                     "ready");
    cr_assert_str_eq(listed_ranks(), "3");
}

Test(ranks, groups_list_theirs)
{
    struct process *target = start_with("spawner", NULL);
    process_send(target, "\n");
    process_wait_for(target, "all have ranks");
    const char *text = "";
    /* The last may still be on its way to its wait. */
    wait_until((text = RUN_PYBPF("dump", "-s", "--group", "-p", target->pid_text)->out,
                count_occurrences(text, "(idle)") == 6));
    assert_contains(text, "\n1 thread in rank 3\n");
    assert_contains(text, "\n4 threads in ranks 0-2, 4\n");
    assert_contains(text, "\n1 thread\n");
}

static void notice_late_ranks(const char *sampler)
{
    const char *store = scratch_path("store");
    struct process *target = start_with("spawner", NULL);
    struct process *pybpf = START_PYBPF("record", "-s", "-p", target->pid_text, "--idle",
                                        "--sampler", sampler, "--store", store, "--every", "0.3");
    wait_until(RUN_PYBPF("report", store)->status == 0);
    process_send(target, "\n");
    wait_until(strstr(RUN_PYBPF("report", store, "--compare-by", "rank")->out, "5 values of rank"));
    assert_status(process_stop(pybpf, SIGINT), 0);
    assert_contains(RUN_PYBPF("report", store, "--where", "rank=3")->out, "stuck");
    const char *others = RUN_PYBPF("report", store, "--where", "rank!=3", "--where", "rank!=")->out;
    assert_contains(others, "wait");
    assert_lacks(others, "stuck");
}

Test(ranks, bpf_notices_those_set_while_it_records)
{
    require_bpf();
    notice_late_ranks("bpf");
}

Test(ranks, polling_notices_those_set_while_it_records)
{
    notice_late_ranks("poll");
}

Test(ranks, one_file_for_each_shows_the_odd_one_also_once_merged)
{
    require_bpf();
    for (int rank = 0; rank < 3; rank++)
        assert_status(RUN_SCRIPT("PMI_RANK=%d pybpf record -r 1000 -o %d.pb.gz -- $PY %s worker",
                                 rank, rank, target_path("ranks.py")),
                      0);
    const char *table =
        RUN_SCRIPT("pybpf report ?.pb.gz -o all.pb.gz && pybpf report all.pb.gz --compare-by rank")
            ->out;
    assert_contains(table, "rank=2 is the odd one out:\n  more, ");
    assert_contains(table, "against 0.000s, in augment (ranks.py)\n");
    const char *brief = RUN_SCRIPT("pybpf report all.pb.gz --compare-by rank --limit 1")->out;
    cr_assert_eq(count_occurrences(strstr(brief, "(in all)"), "(ranks.py)"), 1, "%s", brief);
    assert_refused(RUN_SCRIPT("pybpf report 1.pb.gz --compare-by rank"), 1, "rank=1");
    assert_refused(RUN_SCRIPT("pybpf report all.pb.gz --compare-by rank -o x.svg"), 2,
                   "--group-by");
    struct process *unknown = RUN_SCRIPT("pybpf report all.pb.gz --compare-by zone");
    assert_status(unknown, 1);
    assert_contains(unknown->err, "python, rank, service");
}
