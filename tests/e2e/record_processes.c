/* Several targets, and following their descendants. */
#include <bpf/bpf.h>

#include "support/recording.h"
#include "support/test.h"

#define SEVERAL 20
#define PROCESS "process [0-9]+[^;]*;"

static struct process *start_tree(const struct python *python, const char *scenario)
{
    return START_TARGET(python, "record/tree.py", scenario);
}

Test(record_processes, pid_is_repeatable_and_may_be_hex)
{
    struct process *first = START_TARGET(python_require("2.7"), "record/busy.py", "0.15");
    struct process *second = start_tree(python_default(), "generations");
    struct recording *recording =
        START_RECORDING("-r", "1000", "-p", first->pid_text, "-p", textf("%#x", second->pid));
    process_wait(first);
    process_wait(second);
    recording_finish(recording);
    assert_sampled(recording, "<module>;work;burn$", SEVERAL);
    assert_sampled(recording, ";generations;parent;burn$", SEVERAL);
    assert_never_sampled(recording, ";(grand)?child");
}

TestKeyPythons(record_processes, a_launched_command_is_sampled)
{
    struct recording *recording =
        START_RECORDING("-r", "1000", python->path, target_path("record/busy.py"), "0.15");
    assert_sampled(recording_finish(recording), "^<module>;work;burn$", SEVERAL);
}

/* A fresh fork has few of its pages mapped. */
TestKeyPythons(record_processes, forks_appear_under_their_ancestors)
{
    struct process *target = start_tree(python, "generations");
    struct recording *recording = RECORD(target, "-s");
    assert_sampled(recording, "^" PROCESS "<module>;generations;parent;burn$", SEVERAL);
    assert_sampled(recording, "^(" PROCESS "){2}<module>;generations;in_child;child;burn$",
                   SEVERAL);
    assert_sampled(recording, "^(" PROCESS "){3}<module>;.*;grandchild;burn$", SEVERAL);
    assert_contains(recording->folded->text,
                    textf("process %d:\"%s\";<module>", target->pid, target->command));
}

Test(record_processes, children_born_before_the_recording_are_found)
{
    struct recording *recording = RECORD(start_tree(python_default(), "born_earlier"), "-s");
    assert_sampled(recording, ";child;burn$", SEVERAL);
    assert_sampled(recording, ";grandchild;burn$", SEVERAL);
}

TestKeyPythons(record_processes, a_fork_that_python_was_not_told_of_is_followed)
{
    struct process *target = START_TARGET(python, "record/oddities.py", "forked_by_c");
    struct recording *recording = RECORD(target, "-s", "-t");
    assert_sampled(recording, "^(" PROCESS "){2}thread[^;]*;<module>;forked_by_c;work;burn$",
                   SEVERAL);
    long child = strtol(process_wait_for(target, "child "), NULL, 10);
    cr_assert_geq(folded_count(recording->folded, textf(";thread (%ld)", child)), SEVERAL);
}

TestKeyPythons(record_processes, an_exec_into_another_python_is_followed)
{
    const char *other = python_require("3.13")->path;
    struct recording *recording = RECORD(START_TARGET(python, "record/tree.py", "execs", other));
    assert_sampled(recording, "^<module>;execs;parent;burn$", SEVERAL);
    assert_sampled(recording, "^<module>;work;burn$", SEVERAL);
}

Test(record_processes, python_is_found_below_programs_that_are_not)
{
    struct recording *recording = RECORD(start_tree(python_default(), "through_shell"), "-s");
    assert_sampled(recording, "^(" PROCESS "){3}<module>;work;burn$", SEVERAL);
    assert_lacks(recording->pybpf->err, "warning");
}

Test(record_processes, a_busy_child_that_is_not_python_is_not_examined_again_and_again)
{
    require_bpf();
    struct process *shell = START("sh", "-c", "while :; do :; done & echo child $!; wait");
    pid_t child = (pid_t)strtol(process_wait_for(shell, "child "), NULL, 10);
    const char *trace = scratch_path("trace");
    struct process *pybpf =
        START(require_tool("strace"), "-f", "-D", "-o", trace, "-e", "trace=openat", pybpf_path(),
              "record", "--sampler", "bpf", "-s", "-r", "1000", "-p", shell->pid_text, "-o", "-");
    process_wait_for(pybpf, SAMPLING_BEGAN);
    wait_for_cpu(child, 0.5);
    process_stop(pybpf, SIGINT);
    wait_until(strstr(file_read(trace, NULL), "+++ exited"));
    size_t looks = count_occurrences(file_read(trace, NULL), textf("/proc/%d/maps", child));
    assert_between(looks, 1, 3);
}

Test(record_processes, an_orphan_is_still_followed)
{
    assert_sampled(RECORD(start_tree(python_default(), "orphan"), "-s"), ";grandchild;burn$",
                   SEVERAL);
}

TestKeyPythons(record_processes, every_brief_child_is_sampled_amid_exits_and_zombies)
{
    struct process *target = start_tree(python, "churn");
    struct recording *recording = RECORD(target, "-s");
    cr_assert_eq(count_occurrences(target->out, "child "), 40);
    for (const char *line = target->out; (line = strstr(line, "child ")); line++) {
        long pid = strtol(line + strlen("child "), NULL, 10);
        cr_assert(folded_count(recording->folded, textf(";process %ld:", pid)) > 0,
                  "child %ld is missing: %s", pid, recording->pybpf->err);
    }
    assert_sampled(recording, ";churn;in_child;burn$", 400);
}

static size_t count_open_files(pid_t pid)
{
    return count_occurrences(RUN("ls", textf("/proc/%d/fd", pid))->out, "\n");
}

Test(record_processes, brief_programs_are_named_and_then_forgotten)
{
    struct process *target = start_tree(python_default(), "brief_programs");
    struct process *bystander = START_TARGET(python_default(), "record/busy.py", "0");
    struct recording *recording =
        START_RECORDING("-s", "-r", "1000", "-p", target->pid_text, "-p", bystander->pid_text);
    size_t files_before = count_open_files(recording->pybpf->pid);
    process_wait(target);
    wait_until(count_open_files(recording->pybpf->pid) <= files_before + 2);
    process_wait(bystander);
    assert_sampled(recording_finish(recording), "busy.py 0.04\";<module>;work;burn$", 100);
}

/* Whether the BPF sampler of `pybpf` would act on a tick in process `pid`. */
static bool is_watched(const struct process *pybpf, pid_t pid)
{
    AUTO_ARRAY long *ids = numbers_in(textf("/proc/%d/fdinfo/*", pybpf->pid), "map_id:");
    array_each(id, ids) {
        AUTO_CLOSE int map = bpf_map_get_fd_by_id(*id);
        struct bpf_map_info info = {0};
        cr_assert_eq(bpf_obj_get_info_by_fd(map, &info, &(uint32_t){sizeof(info)}), 0);
        if (text_equal(info.name, "targets"))
            return bpf_map_lookup_elem(map, &pid, keep(xcalloc(1, info.value_size))) == 0;
    }
    cr_assert_fail("pybpf has no map of targets");
    return false;
}

/* pybpf is suspended, so the id's next owner is safe however soon it comes. */
Test(record_processes, an_id_is_forgotten_before_it_can_be_reused)
{
    struct process *first = START_TARGET(python_default(), "record/busy.py", "0.1");
    struct process *second = START_TARGET(python_default(), "record/busy.py", "0.1");
    struct recording *recording =
        START_RECORDING("-r", "1000", "-p", first->pid_text, "-p", second->pid_text);
    cr_assert(is_watched(recording->pybpf, first->pid));
    kill(recording->pybpf->pid, SIGSTOP);
    wait_until(pid_state(recording->pybpf->pid) == 'T');
    process_wait(first);
    cr_assert_not(is_watched(recording->pybpf, first->pid));
    kill(recording->pybpf->pid, SIGCONT);
    process_wait(second);
    assert_sampled(recording_finish(recording), "<module>;work;burn$", SEVERAL);
}
