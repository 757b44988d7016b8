/* Whatever happens to pybpf, the target runs on and nothing stays in the kernel. */
#include <bpf/bpf.h>

#include "proc/procfs.h"
#include "support/recording.h"
#include "support/test.h"

TestSuite(promise_no_remains, .init = require_bpf);

static const struct kind {
    const char *label; /* in /proc/PID/fdinfo */
    int (*open_by_id)(uint32_t id);
} kinds[] = {
    {"prog_id:", bpf_prog_get_fd_by_id},
    {"map_id:", bpf_map_get_fd_by_id},
    {"link_id:", bpf_link_get_fd_by_id},
};

struct object {
    const struct kind *kind;
    uint32_t id;
};

static bool is_in_kernel(const struct object *object)
{
    AUTO_CLOSE int fd = object->kind->open_by_id(object->id);
    return fd >= 0;
}

static const char *descriptors_of(pid_t pid)
{
    return RUN("ls", "-l", textf("/proc/%d/fd/", pid))->out;
}

static struct object *objects_held_by(pid_t pid)
{
    struct object *objects = NULL;
    for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        AUTO_ARRAY long *ids = numbers_in(textf("/proc/%d/fdinfo/*", pid), kind->label);
        array_each(id, ids) {
            array_push(objects, (struct object){kind, *id});
            cr_assert(is_in_kernel(&array_last(objects)));
        }
    }
    return objects;
}

/* A perf event has no id to look up, but the program that it runs lives as long as it does. */
static void kill_and_assert_gone(struct process *pybpf)
{
    AUTO_ARRAY struct object *objects = objects_held_by(pybpf->pid);
    assert_contains(descriptors_of(pybpf->pid), "[perf_event]");
    process_stop(pybpf, SIGKILL);
    array_each(object, objects)
        wait_until(!is_in_kernel(object));
    const char *left = RUN("ls", "-A", scratch_folder())->out;
    cr_assert_str_empty(left, "left behind: %s", left);
}

/* `gil` loads every program that there is. */
Test(promise_no_remains, after_sigkill_of_an_attached_pybpf)
{
    struct process *target = start_spinning();
    struct process *pybpf = START_PYBPF("gil", "--sampler", "bpf", "-s", "-p", target->pid_text,
                                        "-o", scratch_path("holders.svg"));
    process_wait_for(pybpf, SAMPLING_BEGAN);
    wait_for_cpu(target->pid, 0.05);
    kill_and_assert_gone(pybpf);
    wait_for_cpu(target->pid, 0.05);
}

Test(promise_no_remains, in_a_launched_command_that_outlives_pybpf)
{
    const char *code = "import os\nprint('I am %d.' % os.getpid(), flush=True)\nwhile True: pass";
    struct process *pybpf = START_RECORDING("-s", "--", python_default()->path, "-c", code)->pybpf;
    pid_t command = (pid_t)strtol(process_wait_for(pybpf, "I am "), NULL, 10);
    assert_lacks(descriptors_of(command), "anon_inode");
    kill_and_assert_gone(pybpf);
    wait_for_cpu(command, 0.05);
}

static bool has_child_in_a_page_fault(const struct process *pybpf)
{
    AUTO_ARRAY pid_t *children = procfs_children(pybpf->pid);
    return array_length(children) && pid_state(children[0]) == 'D';
}

Test(promise_no_remains, of_a_blocking_pybpf_that_is_killed_while_a_read_hangs)
{
    struct process *target = START_TARGET(python_default(), "record/stuck.py", "file_name");
    struct process *pybpf = START_RECORDING("--blocking", "-p", target->pid_text)->pybpf;
    process_send(target, "\n");
    wait_until(pid_state(target->pid) == 't' && has_child_in_a_page_fault(pybpf));
    process_stop(pybpf, SIGKILL);
    wait_for_cpu(target->pid, 0.05);
}
