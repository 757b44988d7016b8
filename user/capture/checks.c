#include "capture/checks.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/util.h"
#include "capture/bpf.h"
#include "capture/kernel.h"
#include "capture/tracer.h"
#include "cpython/threads.h"
#include "proc/capability.h"
#include "proc/cpu_quota.h"
#include "proc/procfs.h"

#define PTRACE_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define TRIAL_RATE 100

enum grade {
    GRADE_OK,
    GRADE_NOTE,
    GRADE_FAIL,
};

PRINTF_LIKE(3) static void report(enum grade grade, const char *topic, const char *format, ...)
{
    static const char *const grades[] = {"ok", "note", "FAIL"};
    char text[2 * KIB];
    FORMAT_INTO(text, format);
    printf("%-5s %-13s ", grades[grade], topic);
    text_put_printable(text, stdout);
    putchar('\n');
}

static bool report_error(enum grade grade, const char *topic, const struct error *err)
{
    report(grade, topic, "%s", error_line(err).text);
    return false;
}

static void check_kernel(void)
{
    struct utsname system;
    struct error err = {0};
    uname(&system);
    if (running_kernel_is_safe(&err))
        report(GRADE_OK, "kernel", "Linux %s on %s", system.release, system.machine);
    else
        report_error(GRADE_NOTE, "kernel", &err);
    if (access(KERNEL_BTF, R_OK) == 0)
        report(GRADE_OK, "BTF", KERNEL_BTF);
    else
        report(GRADE_NOTE, "BTF", "there is no " KERNEL_BTF ", which the BPF sampler needs");
}

static void check_capabilities(void)
{
    static const struct {
        const char *name;
        const char *purpose;
        unsigned number;
        unsigned older; /* one that grants the same */
    } wanted[] = {
        {"CAP_SYS_PTRACE", "read other users' processes", CAP_SYS_PTRACE, CAP_SYS_PTRACE},
        {"CAP_BPF", "load the BPF sampler", CAP_BPF, CAP_SYS_ADMIN},
        {"CAP_PERFMON", "run its timers", CAP_PERFMON, CAP_SYS_ADMIN},
        {"CAP_CHECKPOINT_RESTORE", "open libraries that were deleted", CAP_CHECKPOINT_RESTORE,
         CAP_SYS_ADMIN},
        {"CAP_DAC_READ_SEARCH", "open other users' private libraries", CAP_DAC_READ_SEARCH,
         CAP_DAC_OVERRIDE},
        {"CAP_SYSLOG", "name kernel frames", CAP_SYSLOG, CAP_SYSLOG},
    };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (capability_is_held(wanted[i].number) || capability_is_held(wanted[i].older))
            report(GRADE_OK, "capability", "%s, to %s", wanted[i].name, wanted[i].purpose);
        else
            report(GRADE_NOTE, "capability", "no %s, to %s", wanted[i].name, wanted[i].purpose);
    }
}

static bool check_ptrace_policy(void)
{
    static const char *const meanings[] = {
        "a user may read all of their own processes",
        "without CAP_SYS_PTRACE, only commands that pybpf launches can be read",
        "without CAP_SYS_PTRACE, no process can be read",
        "no process can be read until the host is restarted with a lower value",
    };
    AUTO_FCLOSE FILE *file = fopen(PTRACE_SCOPE, "re");
    size_t scope = file ? (size_t)fgetc(file) - '0' : COUNT_OF(meanings);
    if (scope >= COUNT_OF(meanings)) {
        report(GRADE_OK, "ptrace policy", "no Yama: %s", meanings[0]);
        return true;
    }
    size_t hindrance = scope < 3 && capability_is_held(CAP_SYS_PTRACE) ? 0 : scope;
    report(MIN(hindrance, GRADE_FAIL), "ptrace policy", "kernel.yama.ptrace_scope is %zu: %s",
           scope, meanings[scope]);
    return hindrance < 2;
}

static void ignore_snapshot(UNUSED void *context, UNUSED const struct snapshot *snapshot)
{
}

/* Loading it is the only check that misses nothing. */
static void check_bpf(void)
{
    struct bpf_capture_options options = {
        .rate = TRIAL_RATE, .processes = 1, .on_snapshot = ignore_snapshot};
    struct error err = {0};
    AUTO(bpf_capture_destroyp) struct bpf_capture *capture = bpf_capture_create(&options, &err);
    if (capture) {
        report(GRADE_OK, "sampler", "bpf: it loads, and its timers open");
        return;
    }
    report_error(GRADE_NOTE, "sampler", &err);
    report(GRADE_NOTE, "sampler", "poll will be used, which is weaker; --blocking is exact");
}

bool check_host(void)
{
    struct error err = {0};
    check_kernel();
    check_capabilities();
    bool may_read = check_ptrace_policy();
    check_bpf();
    return (procfs_check(&err) || report_error(GRADE_FAIL, "/proc", &err)) && may_read;
}

static void report_interpreter(const struct py_runtime *runtime, const struct space *space)
{
    const struct py_version *version = &runtime->version;
    uint64_t inside = runtime->roots.code_type ? runtime->roots.code_type : runtime->address;
    const struct mapping *file = space_mapping_at(space, inside);
    report(GRADE_OK, "python", "CPython %s%s%s%s%s", version->text,
           version->debug ? ", a debug build," : "", file && file->path[0] ? " in " : "",
           file ? file->path : "", file && file->deleted ? " (deleted)" : "");
}

static void report_threads(const struct py_runtime *runtime, struct memory *memory)
{
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    AUTO_ARRAY struct py_thread *threads = py_threads_list(runtime, memory, &whole);
    report(threads && whole ? GRADE_OK : GRADE_NOTE, "threads", "%zu, in %zu interpreter%s%s",
           array_length(threads), array_length(interpreters),
           array_length(interpreters) == 1 ? "" : "s", whole ? "" : "; the list was changing");
    if (!interpreters)
        return;
    AUTO_ARRAY struct py_gil_range *gils = py_gil_ranges(runtime, memory);
    if (!py_gil_is_enabled(runtime, memory, array_last(interpreters)))
        report(GRADE_OK, "GIL", "disabled");
    else if (gils)
        report(GRADE_OK, "GIL", "found, so waits for it are told from other locks");
    else
        report(GRADE_NOTE, "GIL", "not found, or not made yet: waits for it show as [lock]");
}

static void report_quota(const struct cpu_quota *quota)
{
    const struct quota_counts *counts = &quota->counts;
    if (!counts->throttled)
        report(GRADE_OK, "CPU quota", "%.3g CPUs for cgroup %s, which has never been throttled",
               quota->cpus, quota->cgroup);
    else
        report(GRADE_NOTE, "CPU quota",
               "%.3g CPUs for cgroup %s, which has been throttled in %" PRIu64 " of %" PRIu64
               " periods since it was made, for %.1f s over all CPUs; under BPF, "
               "'record --states' shows which threads are held up, and where",
               quota->cpus, quota->cgroup, counts->throttled, counts->periods,
               (double)counts->time / SECOND);
}

static void report_quotas(pid_t pid)
{
    AUTO(cgroup_hierarchy_deinit) struct cgroup_hierarchy hierarchy = {0};
    cgroup_hierarchy_find(&hierarchy, "cpu");
    bool is_reached;
    AUTO(cpu_quotas_free) struct cpu_quota *quotas = cpu_quotas_of(&hierarchy, pid, &is_reached);
    array_each(quota, quotas)
        report_quota(quota);
    if (!is_reached)
        report(GRADE_NOTE, "CPU quota", "unknown, since its cgroup is not mounted here");
    else if (!quotas)
        report(GRADE_OK, "CPU quota", "none on its cgroup, or on the ancestors mounted here");
}

bool check_process(pid_t pid, const struct py_version *forced)
{
    struct task_status status;
    putchar('\n');
    if (procfs_status(pid, &status)) {
        AUTO_FREE char *command_line = procfs_masked_command_line(pid);
        report(GRADE_OK, "process", "%d, of user %u, in state %c: %s", pid, status.uid,
               status.state, command_line);
        if (status.inner_tid != pid)
            report(GRADE_OK, "namespace", "it knows itself as process %d", status.inner_tid);
        report_quotas(pid);
    }
    AUTO(binary_cache_destroyp) struct binary_cache *binaries = binary_cache_create();
    struct live_space live;
    struct py_runtime runtime;
    struct error err = {0};
    live_space_init(&live, pid);
    bool found = py_runtime_find(&runtime, &live.space, binaries, forced, &err) == PY_FOUND;
    if (found) {
        report_interpreter(&runtime, &live.space);
        report_threads(&runtime, live.space.memory);
    } else {
        report_error(GRADE_FAIL, "python", &err);
    }
    if (found && !tracer_check(pid, &err))
        report_error(GRADE_NOTE, "--blocking", &err);
    space_deinit(&live.space);
    return found;
}
