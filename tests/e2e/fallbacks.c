/* What stands in for the features that older kernels lack, each forced on the running kernel.
 * `make test-kernels` runs real old ones. */
#include "capture/kernel.h"
#include "support/recording.h"
#include "support/test.h"

#define IN_WORK "^<module>;work;burn$"
#define HIDE_BTF "mount -t tmpfs none /sys/kernel/btf && exec \"$@\""

static const struct process_options without_task_pt_regs = {
    .environment = ARGS("PYBPF_TEST_WITHOUT_TASK_PT_REGS=1"),
};

static struct recording *record_under(const char *const wrapper[], const char *sampler)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0.2");
    struct recording *recording = keep(xcalloc(1, sizeof(*recording)));
    recording->path = scratch_path("profile.folded");
    const char *const *command =
        ARGS(pybpf_path(), "record", "-p", target->pid_text, "-r", "1000", "-o", recording->path);
    recording->pybpf = process_start(words_join(wrapper, command), NULL);
    process_wait_for(recording->pybpf, SAMPLING_BEGAN);
    process_wait(target);
    assert_sampled(recording_finish_with(recording, sampler), IN_WORK, 1);
    return recording;
}

/* strace makes the system call fail, where it also matches `filter`, which is an option of its. */
static struct recording *record_failing(const char *call, const char *error, const char *filter,
                                        const char *sampler)
{
    const char *log = scratch_path("calls");
    struct recording *recording =
        record_under(ARGS(require_tool("strace"), "-o", log, filter, textf("--trace=%s", call),
                          textf("--inject=%s:error=%s", call, error)),
                     sampler);
    assert_contains(file_read(log, NULL), "(INJECTED)");
    return recording;
}

Test(fallbacks, btf_is_read_where_it_cannot_be_mapped)
{
    record_failing("mmap", "ENODEV", "--trace-path=" KERNEL_BTF, "bpf");
}

Test(fallbacks, libbpf_reads_all_of_btf_where_no_extract_can_be_saved)
{
    record_failing("memfd_create", "ENOSYS", "--quiet", "bpf");
}

/* Only the main thread asks for RESOLVE_CACHED, and only it is traced. */
Test(fallbacks, paths_are_resolved_without_the_cache_only_flag)
{
    struct recording *recording = record_failing("openat2", "EINVAL", "--quiet", "bpf");
    assert_contains(recording->folded->text, "work (busy.py:");
}

Test(fallbacks, paths_are_resolved_without_openat2)
{
    struct recording *recording = record_failing("openat2", "ENOSYS", "--follow-forks", "bpf");
    assert_contains(recording->folded->text, "work (busy.py:");
}

Test(fallbacks, polling_takes_over_on_a_kernel_too_old_for_the_sampler)
{
    const char *said = record_failing("bpf", "EINVAL", "--quiet", "poll")->pybpf->err;
    assert_contains(said, "needs Linux 5.8");
    assert_contains(said, "polling instead");
}

Test(fallbacks, polling_takes_over_without_btf)
{
    const char *said =
        record_under(ARGS("unshare", "--mount", "sh", "-c", HIDE_BTF, "sh"), "poll")->pybpf->err;
    assert_contains(said, "no BTF");
    assert_contains(said, "polling instead");
}

Test(fallbacks, native_stacks_are_whole_without_task_pt_regs)
{
    struct process *target = START_TARGET(python_default(), "record/busy.py", "0.2");
    struct recording *recording = recording_start(
        ARGS("-p", target->pid_text, "-r", "1000", "--native", "--keep-cpython-evals"),
        &without_task_pt_regs);
    process_wait(target);
    assert_sampled(recording_finish(recording), "__libc_start_main.*;Py_RunMain.*;burn", 50);
}

Test(fallbacks, waits_are_named_without_task_pt_regs)
{
    struct process *target = START_TARGET(python_default(), "record/waiters.py", "mixed");
    struct recording *recording = recording_start(
        ARGS("-p", target->pid_text, "-r", "1000", "--states"), &without_task_pt_regs);
    wait_for_cpu(target->pid, 0.3);
    process_stop(recording->pybpf, SIGINT);
    assert_sampled(recording_finish(recording), ";alternates.*;\\[gil wait\\]$", 10);
    assert_sampled(recording, ";alternates;\\[sleep\\]$", 10);
}
