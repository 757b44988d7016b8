#include "capture/last_runs.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "capture/kernel.h"
#include "capture/load_failure.h"
#include "capture/program.h"
#include "last_run.h"

#include "last_runs.skel.h"

#define TASK_INTERRUPTIBLE 1
#define TASK_STATE_MASK 0xff

void last_runs_deinit(struct last_runs *runs)
{
    last_runs_bpf__destroy(TAKE(runs->skeleton));
}

/* It lasts until the next. NULL when there is no such thread. */
static const struct last_run *ask(const struct last_runs *runs, uint64_t tid)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &tid, .ctx_size_in = sizeof(tid));
    int program = bpf_program__fd(runs->skeleton->progs.find_last_run);
    return !bpf_prog_test_run_opts(program, &run) && run.retval ? &runs->skeleton->bss->answer
                                                                : NULL;
}

/* Our own run ends now, once reading our CPU clock has brought its length up to date. That also
 * shows that the program finds the right thread. */
static bool set_clock(struct last_runs *runs, struct error *err)
{
    uint64_t before = clock_read(CLOCK_THREAD_CPUTIME_ID);
    const struct last_run *own = ask(runs, gettid());
    if (!own || own->run_time < before || own->run_time > clock_read(CLOCK_THREAD_CPUTIME_ID))
        return error_set(err, "BPF cannot find threads on this kernel");
    runs->clock_offset = own->asked_at - own->end;
    return own->end || error_set(err, "pybpf has a real-time priority");
}

/* Such a scheduler does not say how long a thread's last run was. */
static bool has_bpf_scheduler(void)
{
    AUTO_FCLOSE FILE *file = fopen("/sys/kernel/sched_ext/state", "re");
    char state[32];
    return file && fgets(state, sizeof(state), file) && !text_starts_with(state, "disabled");
}

static bool load(struct last_runs *runs, struct error *err)
{
    program_log_libbpf();
    AUTO_CLOSE int types = kernel_types_extract_tasks();
    AUTO_FREE char *types_path = types < 0 ? NULL : xasprintf("/proc/self/fd/%d", types);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = types_path);
    runs->skeleton = last_runs_bpf__open_opts(&options);
    return (runs->skeleton && !last_runs_bpf__load(runs->skeleton)) ||
           load_explain_failure(errno, err);
}

bool last_runs_load(struct last_runs *runs, bool allow_unsafe_kernel, struct error *err)
{
    if (!thread_times_are_kept() || has_bpf_scheduler())
        return error_set(err, "this kernel's scheduler does not keep the times");
    if (load_may_begin(allow_unsafe_kernel, false, err) && load(runs, err) && set_clock(runs, err))
        return true;
    last_runs_deinit(runs);
    return false;
}

bool last_runs_find(const struct last_runs *runs, pid_t tid, const struct thread_counts *counts,
                    struct sleep *sleep)
{
    const struct last_run *run = ask(runs, tid);
    if (!run || run->run_time != counts->run_time || run->arrivals != counts->switches)
        return false;
    *sleep = (struct sleep){run->end ? run->end + runs->clock_offset : 0,
                            (run->state & TASK_STATE_MASK) == TASK_INTERRUPTIBLE};
    return true;
}
