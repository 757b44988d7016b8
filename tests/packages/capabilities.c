/* The table of capabilities in docs/install.md: an ordinary user, granted only what it lists. */
#include "packages/installed.h"

#define FOR_BPF "-all,+bpf,+perfmon"
#define OWNER "65534"
#define STRANGER "1234"

#define RUN_WITH(user, capabilities, ...)                                                          \
    RUN("setpriv", "--reuid", user, "--regid", user, "--clear-groups", "--inh-caps", capabilities, \
        "--ambient-caps", capabilities, "--bounding-set", capabilities, binary, __VA_ARGS__)
#define BRIEFLY "-d", "0.2", "-f", "raw", "-o", "-"

static const char *binary;

/* It sleeps, so that --idle samples it however loaded the machine is. */
static const char *start_sleeper(void)
{
    require_bpf();
    pid_namespace_enter();
    binary = scratch_copy(STATIC_BINARY);
    const char *code = "import sys\ndef wait(): print(6 * 7, flush=True); sys.stdin.read()\nwait()";
    struct process *target = process_start(ARGS(python_default()->path, "-c", code),
                                           &(struct process_options){.as_nobody = true});
    process_wait_for(target, "42");
    return target->pid_text;
}

static void assert_seen(const struct process *pybpf, const char *sampler)
{
    assert_contains(output_of(pybpf), "wait (<string>");
    cr_assert_str_eq(summary_parse(pybpf->err).sampler, sampler, "%s", pybpf->err);
}

static void check_every_mode(const char *user, const char *for_polling, const char *for_bpf)
{
    const char *pid = start_sleeper();
    assert_seen(RUN_WITH(user, for_polling, "record", "-ip", pid, BRIEFLY), "poll");
    assert_seen(RUN_WITH(user, for_polling, "record", "-ip", pid, "--blocking", BRIEFLY), "ptrace");
    assert_contains(output_of(RUN_WITH(user, for_polling, "dump", "-p", pid)), "wait (<string>");

    assert_seen(RUN_WITH(user, for_bpf, "record", "-ip", pid, BRIEFLY), "bpf");
    assert_seen(RUN_WITH(user, for_bpf, "record", "-ip", pid, "--native", BRIEFLY), "bpf");
    assert_seen(RUN_WITH(user, for_bpf, "record", "--states", "--all", BRIEFLY), "bpf");
    assert_contains(output_of(RUN_WITH(user, for_bpf, "gil", "-p", pid, "-d", "0.2")),
                    "timed from scheduler events");
}

Test(capabilities, for_ones_own_process)
{
    check_every_mode(OWNER, "-all", FOR_BPF);
}

Test(capabilities, for_another_users_process)
{
    check_every_mode(STRANGER, "-all,+sys_ptrace", FOR_BPF ",+sys_ptrace");
}

Test(capabilities, for_the_names_of_kernel_frames)
{
    require_bpf();
    binary = scratch_copy(STATIC_BINARY);
    const char *code = "import time; zero = open('/dev/zero', 'rb', 0)\n"
                       "while time.process_time() < 0.5: zero.read(1 << 20)";
    const char *granted = FOR_BPF ",+syslog";
    struct process *pybpf = RUN_WITH(OWNER, granted, "record", "--kernel", "-f", "raw", "-o", "-",
                                     "--", python_default()->path, "-c", code);
    assert_contains(output_of(pybpf), "vfs_read");
}
