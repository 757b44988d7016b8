/* The target and the host come to no harm, whatever happens to pybpf. */
#include <bpf/bpf.h>

#include "support/recording.h"
#include "support/test.h"

TestSuite(record_harm, .init = require_bpf);

/* The numbers after `label` in the files that match `pattern`, as an array. */
static long *numbers_in(const char *pattern, const char *label)
{
    long *numbers = NULL;
    const char *lines = RUN("sh", "-c", textf("grep -hs '^%s' %s", label, pattern))->out;
    for (; (lines = strstr(lines, label)); lines++)
        array_push(numbers, strtol(lines + strlen(label), NULL, 10));
    cr_assert(numbers, "no %s in %s", label, pattern);
    return numbers;
}

static bool is_in_kernel(int (*open_by_id)(uint32_t), long id)
{
    AUTO_CLOSE int fd = open_by_id(id);
    return fd >= 0;
}

Test(record_harm, sigkill_leaves_the_target_running_and_nothing_behind)
{
    struct process *target = start_spinning();
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000", "-s");
    const char *files = textf("/proc/%d/fdinfo/*", recording->pybpf->pid);
    AUTO_ARRAY long *programs = numbers_in(files, "prog_id:");
    AUTO_ARRAY long *maps = numbers_in(files, "map_id:");
    cr_assert(is_in_kernel(bpf_prog_get_fd_by_id, programs[0]));

    process_stop(recording->pybpf, SIGKILL);
    array_each(id, programs)
        wait_until(!is_in_kernel(bpf_prog_get_fd_by_id, *id));
    array_each(id, maps)
        wait_until(!is_in_kernel(bpf_map_get_fd_by_id, *id));
    wait_for_cpu(target->pid, 0.05);
    const char *left = RUN("ls", "-A", scratch_folder())->out;
    cr_assert_str_empty(left, "left behind: %s", left);
}

Test(record_harm, a_launched_command_survives_sigkill)
{
    struct recording *recording =
        START_RECORDING(python_default()->path, target_path("record/busy.py"), "0");
    struct process *pybpf = recording->pybpf;
    process_wait_for(pybpf, "ready\n");
    process_stop(pybpf, SIGKILL);
    wait_until(!process_is_alive(pybpf) && strstr(pybpf->out, "done"));
}

Test(record_harm, a_stopped_pybpf_loses_samples_and_says_how_many)
{
    struct process *target = START_TARGET(python_default(), "record/deep.py", "500", "600");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "10000");
    kill(recording->pybpf->pid, SIGSTOP);
    process_send(target, "\n");
    wait_for_cpu(target->pid, 1);
    kill(recording->pybpf->pid, SIGCONT);
    process_stop(recording->pybpf, SIGINT);
    struct summary summary = recording_finish(recording)->summary;
    cr_assert_gt(summary.lost, 0);
    assert_between(summary.kept + summary.lost, 5000, 30000);
}

Test(record_harm, the_target_sees_no_signal_and_no_interrupted_call)
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "raw_epoll_wait");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000", "-g");
    wait_for_cpu(target->pid, 0.2);
    cr_assert_eq(pid_status_number(target->pid, "TracerPid"), 0);
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish(recording), ";work;burn$", 20);
    cr_assert(process_is_alive(target));
    assert_contains(process_wait(target)->out, "epoll_wait gave 1, signals []");
}

static long count_sleeps(pid_t pid)
{
    AUTO_ARRAY long *counts =
        numbers_in(textf("/proc/%d/task/*/status", pid), "voluntary_ctxt_switches:");
    long total = 0;
    array_each(count, counts)
        total += *count;
    return total;
}

Test(record_harm, hundreds_of_sleeping_threads_are_never_woken)
{
    struct process *target = START_TARGET(python_default(), "record/oddities.py", "many_threads");
    long before = count_sleeps(target->pid);
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000");
    process_send(target, "\n");
    process_wait_for(target, "done");
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish(recording), ";work;burn$", 20);
    assert_between(count_sleeps(target->pid) - before, 0, 100);
}

static void assert_memory_is_flat(const char *format)
{
    struct process *target = START_TARGET(python_default(), "record/families.py", "600");
    struct process *pybpf = START_PYBPF("record", "-p", target->pid_text, "-r", "40000",
                                        "--nolineno", "-f", format, "-o", "/dev/null");
    process_wait_for(pybpf, SAMPLING_BEGAN);
    process_send(target, "\n");
    wait_for_cpu(target->pid, 0.7);
    long early = pid_status_number(pybpf->pid, "RssAnon");
    wait_for_cpu(target->pid, 1.5);
    long growth_in_kib = pid_status_number(pybpf->pid, "RssAnon") - early;
    process_stop(target, SIGKILL);
    process_stop(pybpf, SIGKILL);
    /* 60,000 samples at only eight bytes each would be more. */
    cr_assert_lt(growth_in_kib, 400, "%s grew by %ld KiB", format, growth_in_kib);
}

Test(record_harm, memory_does_not_grow_with_duration)
{
    assert_memory_is_flat("flamegraph");
}

Test(record_harm, timelines_do_not_grow_in_memory)
{
    assert_memory_is_flat("speedscope");
    assert_memory_is_flat("chrometrace");
}
