/* `pybpf doctor`. */
#include "support/test.h"

Test(doctor, reports_a_host_where_all_works)
{
    require_bpf();
    struct process *pybpf = RUN_PYBPF("doctor");
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "ok    BTF ");
    assert_contains(pybpf->out, "ok    capability    CAP_BPF");
    assert_contains(pybpf->out, "ok    ptrace policy ");
    assert_contains(pybpf->out, "ok    sampler       bpf");
}

Test(doctor, names_what_an_ordinary_user_lacks)
{
    require_root();
    struct process *target = START_TARGET(python_default(), "variables.py");
    struct process *pybpf = process_wait(
        process_start(ARGS(scratch_copy(pybpf_path()), "doctor", "-p", target->pid_text),
                      &(struct process_options){.as_nobody = true}));
    assert_status(pybpf, 1);
    assert_contains(pybpf->out, "no CAP_SYS_PTRACE");
    assert_contains(pybpf->out, "no CAP_BPF");
    assert_contains(pybpf->out, "no CAP_SYSLOG");
    assert_contains(pybpf->out, "poll will be used");
    assert_contains(pybpf->out, "FAIL  python ");
}

Test(doctor, says_what_it_finds_in_a_process)
{
    struct process *target = START_TARGET(python_require("3.14t"), "named_threads.py");
    struct process *pybpf = RUN_PYBPF("doctor", "-p", target->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "CPython 3.14.");
    assert_contains(pybpf->out, "8, in 1 interpreter\n");
    assert_contains(pybpf->out, "GIL           disabled\n");

    struct process *shell = START("sh", "-c", "echo ready; read line");
    process_wait_for(shell, "ready");
    pybpf = RUN_PYBPF("doctor", "-p", shell->pid_text);
    assert_status(pybpf, 1);
    assert_contains(pybpf->out, "not a Python process");
}

/* Only pybpf's view of the setting is changed, in a mount namespace of its own. */
Test(doctor, names_a_ptrace_policy_that_forbids_reading)
{
    require_root();
    const char *script = "mount -t tmpfs none $0 && mkdir $0/yama && "
                         "echo 3 > $0/yama/ptrace_scope && exec \"$@\"";
    struct process *pybpf =
        RUN("unshare", "--mount", "sh", "-c", script, "/proc/sys/kernel", pybpf_path(), "doctor");
    assert_status(pybpf, 1);
    assert_contains(pybpf->out, "FAIL  ptrace policy kernel.yama.ptrace_scope is 3");
}
