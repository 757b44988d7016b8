/* `top` and `gil` on the targets that choose among a host's processes. */
#include "support/host.h"
#include "support/recording.h"
#include "support/test.h"

static const char *cgroup;

/* One process sleeps in a cgroup, and one outside it has threads that want the GIL. */
static void start_host(void)
{
    require_bpf();
    pid_namespace_enter();
    cgroup = cgroup_make("shop.service");
    worker_start_in_cgroup(cgroup);
    START_TARGET(python_default(), "gil_cases.py", "long_calls");
}

TestSuite(host_live, .init = start_host, .fini = cgroups_remove);

static const char *threads_in_top(const char *const target[], const char *awaited)
{
    const char *const *command =
        ARGS(pybpf_path(), "top", "--sampler", "bpf", "--view", "threads", "--delay", "0.1");
    struct process *top = process_start(words_join(command, target), &(struct process_options){0});
    process_wait_for(top, awaited);
    assert_status(process_stop(top, SIGTERM), 0);
    return top->out;
}

Test(host_live, top_shows_the_chosen_processes)
{
    assert_contains(threads_in_top(ARGS("--all"), "Processes 2,"), "(gil_cases.py:");
    assert_lacks(threads_in_top(ARGS("--match", "long_call[s]"), "napper"), "worker.py");
    assert_lacks(threads_in_top(ARGS("--cgroup", cgroup), "(worker.py:"), "gil_cases.py");
}

static const char *gil_report(const char *const target[])
{
    const char *const *command = ARGS(pybpf_path(), "gil", "--sampler", "bpf", "-d", "1");
    struct process *gil =
        process_wait(process_start(words_join(command, target), &(struct process_options){0}));
    assert_status(gil, 0);
    return gil->out;
}

Test(host_live, gil_names_each_chosen_process)
{
    const char *report = gil_report(ARGS("--all"));
    cr_assert_eq(count_occurrences(report, "== Process "), 2, "%s", report);
    assert_contains(report, " (shop.service), for ");
    report = gil_report(ARGS("--cgroup", cgroup));
    assert_contains(report, "This process is not GIL-bound.");
    assert_lacks(report, "napper");
}
