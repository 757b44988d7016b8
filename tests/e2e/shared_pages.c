/* Reading a process leaves it the pages that it shares with its forks. */
#include "proc/procfs.h"
#include "support/dump.h"
#include "support/test.h"

/* A shared page counts as a part of one, but as a whole one while the kernel moves it. */
static long anonymous_kib(pid_t pid)
{
    const char *sums = file_read(textf("/proc/%d/smaps_rollup", pid), NULL);
    return strtol(strstr(sums, "Pss_Anon:") + strlen("Pss_Anon:"), NULL, 10);
}

/* A page that was unshared stays so. */
static void assert_not_grown(pid_t pid, long before, const char *command)
{
    for (uint64_t began = clock_now(); anonymous_kib(pid) > before;)
        wait_a_moment(began, textf("the %ld KiB of before `%s`", before, command));
}

TestKeyPythons(shared_pages, stay_shared_in_a_worker_and_its_parent)
{
    require_bpf();
    struct process *parent = START_TARGET(python, "record/prefork.py");
    const pid_t pids[] = {(pid_t)strtol(process_wait_for(parent, "worker "), NULL, 10),
                          parent->pid};
    static const char *const commands[] = {
        "dump -ll",
        "record --idle -d 0.1 -f raw -o - --sampler bpf --native",
        "record --idle -d 0.1 -f raw -o - --sampler poll -t",
    };
    wait_until_asleep(pids[0]);
    wait_until_asleep(pids[1]);
    for (size_t i = 0; i < COUNT_OF(pids); i++) {
        for (size_t j = 0; j < COUNT_OF(commands); j++) {
            long before = anonymous_kib(pids[i]);
            struct process *shell = RUN_SCRIPT("pybpf %s -p %d", commands[j], pids[i]);
            assert_status(shell, 0);
            cr_assert_geq(count_occurrences(shell->out, "call (<"), 64, "%s", commands[j]);
            assert_not_grown(pids[i], before, commands[j]);
        }
    }
}

Test(shared_pages, stay_shared_under_every_command, .init = pid_namespace_enter)
{
    require_bpf();
    struct process *parent = START_TARGET(python_default(), "record/prefork.py");
    const char *worker = textf("%ld", strtol(process_wait_for(parent, "worker "), NULL, 10));
    static const char *const commands[] = {
        "heap -s -p $1",
        "ps",
        "doctor -p $2",
        "dump --tasks --native --blocking -p $2",
        "record --blocking --idle --endpoints --tasks -d 0.1 -f raw -o - -s -p $1",
        "record --store store -d 0.1 --all",
        "top --batch 1 --delay 0.1 -s -p $1",
        "gil -d 0.1 -p $2",
        "watch -d 0.1 -s -p $1",
        "serve -d 0.1 -s -p $1",
    };
    /* A page that either is given for itself adds half a page to each. */
    wait_until_asleep(parent->pid);
    AUTO_ARRAY pid_t *children = procfs_children(parent->pid);
    wait_until_asleep(children[0]);
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        long before = anonymous_kib(parent->pid);
        struct process *pybpf =
            START_SCRIPT("set -- %s %s; exec pybpf %s", parent->pid_text, worker, commands[i]);
        if (text_starts_with(commands[i], "serve")) {
            process_wait_for(pybpf, "samples kept");
            kill(pybpf->pid, SIGINT);
        }
        assert_status(process_wait(pybpf), 0);
        assert_not_grown(parent->pid, before, commands[i]);
    }
}
