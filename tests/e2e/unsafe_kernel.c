/* A kernel that the BPF sampler could lock up. strace changes what uname tells pybpf. */
#include <sys/utsname.h>

#include "support/recording.h"
#include "support/test.h"

TestSuite(unsafe_kernel, .init = require_bpf);

static struct process *run_on_debian(const char *version, const char *const arguments[])
{
    struct utsname name = {.sysname = "Linux", .release = "6.1.0-9-amd64"};
    snprintf(name.version, sizeof(name.version), "#1 SMP Debian %s-1", version);
    const char *injection = "inject=uname:poke_exit=@arg1=";
    for (size_t i = 0; i < offsetof(struct utsname, machine); i++)
        injection = textf("%s%02x", injection, ((const char *)&name)[i]);
    const char *const *strace = ARGS(require_tool("strace"), "-o", "/dev/null", "-e", "trace=uname",
                                     "-e", injection, pybpf_path());
    return process_wait(process_start(words_join(strace, arguments), NULL));
}

static struct process *record_on_debian(const char *version, const char *flag)
{
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0");
    return run_on_debian(version,
                         ARGS("record", flag, "-d", "0.1", "-o", "-", "-p", target->pid_text));
}

Test(unsafe_kernel, is_polled_with_the_reason)
{
    struct process *pybpf = record_on_debian("6.1.27", "--sampler=auto");
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "can lock up Linux 6.1.27");
    assert_contains(pybpf->err, "sampler poll");
    assert_contains(record_on_debian("6.1.37", "--sampler=auto")->err, "sampler bpf");
}

Test(unsafe_kernel, gets_bpf_only_by_the_override)
{
    assert_refused(record_on_debian("6.1.27", "--sampler=bpf"), 1, "--allow-unsafe-kernel");
    assert_contains(record_on_debian("6.1.27", "--allow-unsafe-kernel")->err, "sampler bpf");
}

Test(unsafe_kernel, is_spared_by_dump_and_named_by_doctor)
{
    const char *const *dump = ARGS("dump", "--sampler=bpf", "-p", start_spinning()->pid_text);
    assert_contains(run_on_debian("6.1.27", dump)->err, "can lock up Linux 6.1.27");
    assert_contains(run_on_debian("6.1.27", ARGS("doctor"))->out, "can lock up Linux 6.1.27");
}
