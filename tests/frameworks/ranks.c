/* A straggler in a real torchrun job. */
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "support/namespace.h"
#include "support/recording.h"
#include "support/test.h"

/* The agent's store listens on every address that there is. */
static void keep_to_loopback(void)
{
    cr_assert_eq(unshare(CLONE_NEWNET), 0);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM, 0);
    cr_assert_eq(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}),
                 0);
}

/* Its agent has the variables of a task of srun's. */
static struct process *start_job(const char *how)
{
    const char *python = python_require("pytorch")->path;
    require_bpf();
    keep_to_loopback();
    pid_namespace_enter();
    struct process *job = process_start(
        ARGS(python, "-m", "torch.distributed.run", "--nproc-per-node", "3", "--master-addr",
             "127.0.0.1", target_path("straggler.py"), how),
        &(struct process_options){scratch_folder(),
                                  .environment = ARGS("GLOO_SOCKET_IFNAME=lo", "SLURM_PROCID=1",
                                                      "SLURM_STEP_ID=0", "SLURM_NTASKS=2")});
    process_wait_for(job, "ready");
    return job;
}

static const char *compare_ranks(struct process *job, const char *option)
{
    const char *path = scratch_path("job.pb.gz");
    struct process *pybpf = START_PYBPF("record", "-s", "-p", job->pid_text, "-o", path, option);
    process_wait_for(pybpf, SAMPLING_BEGAN);
    scratch_write("go", "");
    process_wait_for(job, "finished");
    assert_status(process_stop(pybpf, SIGINT), 0);
    const char *table = RUN_PYBPF("report", path, "--compare-by", "rank")->out;
    assert_contains(table, "3 values of rank");
    assert_contains(table, "against 0.000s, in augment (straggler.py)\n");
    return table;
}

Test(ranks, one_that_computes_stands_out_in_cpu_time)
{
    struct process *job = start_job("compute");
    const char *list = RUN_PYBPF("ps", "--json")->out;
    cr_assert_eq(count_occurrences(list, "\"rank\": null"), 4, "%s", list); /* agent and loaders */
    for (int rank = 0; rank < 3; rank++)
        cr_assert_eq(count_occurrences(list, textf("\"rank\": %d", rank)), 1, "%s", list);
    assert_contains(compare_ranks(job, NULL), "\n\nrank=1 is the ");
}

Test(ranks, one_that_sleeps_is_the_straggler_by_the_clock)
{
    const char *table = compare_ranks(start_job("sleep"), "--idle");
    assert_contains(table, "\n\nrank=1 is the straggler:");
    assert_contains(table, "in all_reduce (");
}

Test(ranks, the_only_task_of_a_node_has_its_rank_once_it_joins_a_group)
{
    const char *python = python_require("pytorch")->path;
    const char *code =
        "import torch.distributed as d; input('may spawn')\n"
        "d.init_process_group('gloo', store=d.HashStore(), rank=0, world_size=1); input('joined')";
    keep_to_loopback();
    struct process *task =
        START("env", "GLOO_SOCKET_IFNAME=lo", "SLURM_PROCID=0", "SLURM_STEP_ID=0",
              "SLURM_STEP_NUM_TASKS=2", "SLURM_STEP_NUM_NODES=2", python, "-uc", code);
    process_wait_for(task, "may spawn");
    assert_contains(RUN_PYBPF("dump", "--json", "-p", task->pid_text)->out, "\"rank\": null");
    process_send(task, "\n");
    process_wait_for(task, "joined");
    assert_contains(RUN_PYBPF("dump", "--json", "-p", task->pid_text)->out, "\"rank\": 0");
}
