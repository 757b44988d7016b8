/* Sampling with BPF: ticks and the lives of processes arrive, in order, through one ring. */
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "proc/procfs.h"
#include "sampler/source.h"
#include "sampler/wall_clock.h"

#define DRAIN_INTERVAL (250 * MILLISECOND)
#define UPKEEP_INTERVAL (2 * SECOND)
#define DESCENDANTS_MOST 8192
#define HOST_PROCESSES_MOST 32768

struct bpf_source {
    struct source source;
    struct targets *targets;
    struct recorder *recorder;
    struct bpf_capture *capture;
    bool idle;
    struct wall_clock wall; /* when idle */
    bool started;
    bool has_told_of_crowd;
    uint64_t round_due, upkeep_due;
    struct capture_counters counted;
    pid_t *doubtful; /* array: processes of whose exit no event may tell */
};

static struct bpf_source *own(struct source *source)
{
    return CONTAINER_OF(source, struct bpf_source, source);
}

static void publish(struct bpf_source *self, struct process *process)
{
    const struct process_info *info = process_info(process);
    process_take_gil_news(process);
    bpf_capture_sample(self->capture, info->pid, info->image, &info->runtime,
                       process_gils(process));
}

static void publish_gil_news(struct bpf_source *self, struct process *process)
{
    if (process_take_gil_news(process))
        publish(self, process);
}

/* An exit just before the process was watched would never be reported. */
static bool on_watch(void *context, pid_t pid)
{
    struct bpf_source *self = context;
    bool watched = bpf_capture_watch(self->capture, pid);
    if (!watched || !procfs_is_alive(pid))
        array_push(self->doubtful, pid);
    return watched;
}

/* A tick cannot tell a thread that its search did not reach from one that runs no Python. */
static void check_for_crowd(struct bpf_source *self, const struct process *process)
{
    pid_t pid = process_info(process)->pid;
    if (self->has_told_of_crowd || procfs_thread_count(pid) <= MAX_THREAD_STATES)
        return;
    self->has_told_of_crowd = true;
    log_warning("process %d has over %d threads, so its oldest may be missed while they run; "
                "--sampler poll finds them all",
                pid, MAX_THREAD_STATES);
}

static void on_found(void *context, struct process *process, uint64_t since, bool by_fork)
{
    struct bpf_source *self = context;
    if (self->idle && !by_fork)
        process_locate_gils(process);
    if (!by_fork) {
        publish(self, process);
        check_for_crowd(self, process);
    }
    if (self->idle && self->started && by_fork)
        wall_clock_add_thread(&self->wall, process, process_info(process)->pid, since);
    else if (self->idle && self->started)
        wall_clock_sync_threads(&self->wall, process);
}

static void on_lost(void *context, struct process *process, uint64_t time)
{
    struct bpf_source *self = context;
    struct threads *threads = process_threads(process);
    while (self->idle && threads_count(threads))
        wall_clock_remove_thread(&self->wall, process, threads_at(threads, 0), time);
}

static void on_judged(void *context, uint32_t program, bool is_non_python)
{
    bpf_capture_mark_program(((struct bpf_source *)context)->capture, program, is_non_python);
}

static void on_snapshot(void *context, const struct snapshot *snapshot)
{
    struct bpf_source *self = context;
    struct process *process = targets_find(self->targets, snapshot->pid);
    if (!process || process_info(process)->image != snapshot->image) {
        self->recorder->losses.unreadable++;
    } else if (self->idle) {
        wall_clock_on_snapshot(&self->wall, process, snapshot);
        publish_gil_news(self, process);
    } else {
        struct thread *thread =
            recorder_tells_threads_apart(self->recorder)
                ? threads_note(process_threads(process), snapshot->tid, snapshot->time)
                : NULL;
        struct observation seen = recorder_observe(self->recorder, process, thread, snapshot);
        recorder_count(self->recorder, &seen, snapshot->time, 1);
    }
}

static void on_thread_event(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    if (!process || !self->started)
        return;
    struct thread *thread = threads_find(process_threads(process), event->other);
    if (event->kind == RECORD_THREAD_BORN) {
        if (!process_gils(process))
            process_locate_gils(process);
        publish_gil_news(self, process);
        wall_clock_add_thread(&self->wall, process, event->other, event->time);
    } else if (thread) {
        wall_clock_remove_thread(&self->wall, process, thread, event->time);
    }
}

/* We may have published the old program's Python after an exec had withdrawn it. */
static void withdraw_if_lost(struct bpf_source *self, pid_t pid, bool was_python)
{
    if (was_python && !targets_find(self->targets, pid))
        bpf_capture_stop_sampling(self->capture, pid);
}

static void on_event(void *context, const struct process_event *event)
{
    struct bpf_source *self = context;
    if (event->kind == RECORD_FORK) {
        targets_on_fork(self->targets, event->other, event->pid, event->image, event->time);
    } else if (event->kind == RECORD_GIL_WAIT) {
        recorder_count_gil_wait(self->recorder, event->pid, event->other,
                                ((const struct gil_wait_event *)event)->length);
    } else if (event->kind == RECORD_EXEC) {
        bool was_python = targets_find(self->targets, event->pid);
        targets_on_exec(self->targets, event->pid, event->other, event->time);
        withdraw_if_lost(self, event->pid, was_python);
    } else if (event->kind == RECORD_EXIT) {
        targets_on_exit(self->targets, event->pid, event->time);
    } else if (event->kind == RECORD_PROBE_REQUEST) {
        targets_probe(self->targets, event->pid);
    } else {
        on_thread_event(self, event);
    }
}

static void forget(struct bpf_source *self, pid_t pid, uint64_t now)
{
    bpf_capture_forget(self->capture, pid);
    targets_on_exit(self->targets, pid, now);
}

/* After events were lost, nothing that we know of any process is certain. */
static void start_over(struct bpf_source *self, uint64_t now)
{
    AUTO_ARRAY pid_t *pids = targets_pids(self->targets);
    array_each(pid, pids) {
        bool was_python = targets_find(self->targets, *pid);
        if (procfs_is_alive(*pid) && bpf_capture_is_watching(self->capture, *pid)) {
            targets_reprobe(self->targets, *pid, now);
            withdraw_if_lost(self, *pid, was_python);
        } else {
            forget(self, *pid, now);
        }
    }
    targets_scan(self->targets);
}

static void read_counters(struct bpf_source *self, uint64_t now)
{
    struct capture_counters counters = bpf_capture_counters(self->capture);
    bool lost_events = counters.events_lost != self->counted.events_lost;
    /* By the wall clock, a later tick usually makes up for a dropped one. */
    if (!self->idle)
        self->recorder->losses.overrun += counters.overrun - self->counted.overrun;
    targets_on_overflow(self->targets, counters.unwatched - self->counted.unwatched);
    self->recorder->gil_waits_lost = counters.waits_lost;
    self->counted = counters;
    if (lost_events)
        start_over(self, now);
}

static void keep_up(struct bpf_source *self, uint64_t now)
{
    for (size_t i = 0; i < targets_count(self->targets); i++) {
        struct process *process = targets_at(self->targets, i);
        check_for_crowd(self, process);
        if (!self->idle)
            threads_prune(process_threads(process), now - UPKEEP_INTERVAL);
        else if (threads_count(process_threads(process)) > 1)
            process_locate_gils(process);
        publish_gil_news(self, process);
    }
    if (target_spec_is_wide(targets_spec(self->targets)))
        targets_scan(self->targets);
    self->upkeep_due = now + UPKEEP_INTERVAL;
}

static void run_round(struct bpf_source *self)
{
    uint64_t now = clock_now();
    wall_clock_round(&self->wall, self->targets, now);
    self->round_due = now + varied_pause(self->wall.interval);
}

static void work(struct source *source, uint64_t now)
{
    struct bpf_source *self = own(source);
    bpf_capture_drain(self->capture);
    read_counters(self, now);
    while (array_length(self->doubtful))
        forget(self, array_pop(self->doubtful), now);
    if (recorder_trim(self->recorder, now))
        bpf_capture_resend_names(self->capture);
    if (self->idle && now >= self->round_due)
        run_round(self);
    if (now >= self->upkeep_due)
        keep_up(self, now);
    source->due = MIN(now + DRAIN_INTERVAL, self->idle ? self->round_due : NEVER);
}

static void start(struct source *source, uint64_t now)
{
    struct bpf_source *self = own(source);
    bpf_capture_drain(self->capture);
    bpf_capture_enable_ticks(self->capture, true);
    self->started = true;
    for (size_t i = 0; self->idle && i < targets_count(self->targets); i++)
        wall_clock_sync_threads(&self->wall, targets_at(self->targets, i));
    self->upkeep_due = now + UPKEEP_INTERVAL;
}

static void settle(struct source *source, bool for_good)
{
    struct bpf_source *self = own(source);
    if (for_good)
        bpf_capture_enable_ticks(self->capture, false);
    self->round_due = 0;
    uint64_t now = clock_now();
    work(source, now);
    for (size_t i = 0; for_good && i < targets_count(self->targets); i++)
        on_lost(self, targets_at(self->targets, i), now);
}

static void destroy(struct source *source)
{
    struct bpf_source *self = own(source);
    wall_clock_deinit(&self->wall);
    bpf_capture_destroy(self->capture);
    array_free(self->doubtful);
    free(self);
}

static uint32_t most_processes(const struct target_spec *spec)
{
    if (target_spec_is_wide(spec))
        return HOST_PROCESSES_MOST;
    return array_length(spec->pids) + (spec->subprocesses ? DESCENDANTS_MOST : 1);
}

struct source *bpf_source_create(struct targets *targets, struct recorder *recorder,
                                 struct error *err)
{
    const struct sampler_options *options = recorder->options;
    const struct target_spec *spec = targets_spec(targets);
    AUTO_FREE struct bpf_source *self = xcalloc(1, sizeof(*self));
    struct bpf_capture_options capture_options = {
        .rate = options->rate,
        .copy = recorder_copy_flags(recorder),
        .processes = most_processes(spec),
        .allow_unsafe_kernel = options->allow_unsafe_kernel,
        .follow_children = spec->subprocesses || target_spec_is_wide(spec),
        .watch_all = target_spec_is_wide(spec),
        .track_threads = options->idle,
        .time_gil_waits = options->time_gil_waits,
        .wake_for_threads = recorder_tells_threads_apart(recorder),
        .on_snapshot = on_snapshot,
        .on_event = on_event,
        .context = self,
    };
    struct bpf_capture *capture = bpf_capture_create(&capture_options, err);
    if (!capture)
        return NULL;
    *self = (struct bpf_source){
        .source = {"bpf", bpf_capture_fd(capture), 0, start, work, settle, destroy},
        .targets = targets,
        .recorder = recorder,
        .capture = capture,
        .idle = options->idle,
    };
    if (self->idle)
        wall_clock_init(&self->wall, capture, recorder);
    targets_attach(targets,
                   &(struct target_hooks){self, on_watch, on_found, on_lost, .judged = on_judged,
                                          .probing = PROBE_ON_REQUEST});
    return &TAKE(self)->source;
}
