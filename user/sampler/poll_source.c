/* Sampling without BPF: by our own clock, from /proc and the targets' memory. A blocked thread is
 * read exactly, and once. A running one is read until two reads agree, or stopped for the read. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "capture/tracer.h"
#include "proc/procfs.h"
#include "sampler/source.h"
#include "targets/roster.h"

#define CHILD_SCAN_INTERVAL (25 * MILLISECOND)
#define HOST_SCAN_INTERVAL SECOND
/* The kernel's count of a running thread's CPU time may be this far behind. */
#define RUN_TIME_LAG ((int64_t)(10 * MILLISECOND))
/* One read of a running thread stands for no more ticks than this; the rest are lost. */
#define TICKS_PER_READ_MOST 4
#define ATTEMPTS 3

struct poll_source {
    struct source source;
    struct targets *targets;
    struct recorder *recorder;
    struct reader *reader;
    struct tracer *tracer; /* NULL unless blocking */
    uint64_t last_tick;    /* 0 before the first */
    uint64_t tick_due, scan_due;
};

static struct poll_source *own(struct source *source)
{
    return CONTAINER_OF(source, struct poll_source, source);
}

/* A descriptor of `maps` holds on to the address space that it was opened on. */
static void on_found(UNUSED void *context, struct process *process, UNUSED uint64_t since,
                     UNUSED bool by_fork)
{
    memory_word(process_memory(process), process->runtime.roots.interpreters);
    process->image_fd = procfs_open(process->live.memory.reader, "maps", O_RDONLY);
}

static bool has_same_image(const struct process *process)
{
    char byte;
    return process->image_fd < 0 ? procfs_is_alive(process->pid)
                                 : pread(process->image_fd, &byte, 1, 0) == 1;
}

static void list_threads(struct process *process, uint64_t now)
{
    AUTO_CLOSE int folder = procfs_open(process->pid, "task", O_PATH);
    struct stat status;
    if (folder < 0 || fstat(folder, &status) || status.st_nlink == process->listed_threads)
        return;
    process->listed_threads = status.st_nlink;
    AUTO_ARRAY pid_t *tids = procfs_threads(process->pid);
    array_each(tid, tids)
        process_thread(process, *tid, now);
    roster_prune(process, now);
    process_locate_gils(process);
}

static enum capture_result take_active(struct poll_source *self, struct process *process,
                                       const struct py_subject *subject, struct snapshot **snapshot)
{
    enum capture_result result =
        self->tracer ? tracer_take(self->tracer, subject, snapshot)
                     : reader_take_active(self->reader, subject, process_memory(process), snapshot);
    if (result == CAPTURE_TAKEN)
        (*snapshot)->activity = ACTIVITY_RUNNING;
    return result;
}

static struct observation conclude(struct poll_source *self, struct process *process,
                                   struct thread *thread, enum capture_result result,
                                   const struct snapshot *snapshot)
{
    static const enum outcome outcomes[] = {
        [CAPTURE_MOVING] = OUTCOME_TORN,
        [CAPTURE_GONE] = OUTCOME_IGNORED,
        [CAPTURE_REFUSED] = OUTCOME_UNREADABLE,
    };
    if (result == CAPTURE_TAKEN)
        return recorder_observe(self->recorder, process, thread, snapshot);
    return (struct observation){.outcome = outcomes[result], .epoch = self->recorder->epoch};
}

static struct observation observe_active(struct poll_source *self, struct process *process,
                                         struct thread *thread, bool is_queued)
{
    struct py_subject subject =
        process_subject(process, thread, recorder_copy_flags(self->recorder));
    for (int attempt = 1;; attempt++) {
        struct snapshot *snapshot = NULL;
        enum capture_result result = take_active(self, process, &subject, &snapshot);
        if (result == CAPTURE_TAKEN && is_queued)
            snapshot->activity = ACTIVITY_RUNNABLE;
        struct observation seen = conclude(self, process, thread, result, snapshot);
        if (seen.outcome != OUTCOME_TORN || attempt == ATTEMPTS || self->tracer)
            return seen;
    }
}

static bool is_of_interest(struct poll_source *self, struct process *process, struct thread *thread,
                           uint64_t now)
{
    roster_find_ident(process, thread, now);
    return thread->ident || self->recorder->options->unwind.native_all;
}

/* Counts ticks by the kernel's own account of the thread's CPU time, so that waiting for a CPU is
 * not taken for running. */
static void poll_cpu(struct poll_source *self, struct process *process, struct thread *thread,
                     const struct thread_counts *counts, uint64_t now)
{
    struct recorder *recorder = self->recorder;
    int64_t owed = (int64_t)counts->run_time - thread->paid[ACTIVITY_RUNNING];
    struct blocked_thread blocked;
    if (counts->run_time && ((thread->is_still && thread_counts_equal(counts, &thread->counts)) ||
                             owed < -RUN_TIME_LAG))
        return;
    thread->counts = *counts;
    thread->is_still = thread_locate(process->pid, thread->tid, &blocked) != THREAD_IS_ACTIVE;
    if (thread->is_still)
        return;
    uint64_t ticks = MAX(1, recorder_ticks_in(recorder, owed - RUN_TIME_LAG));
    thread->paid[ACTIVITY_RUNNING] += (int64_t)(ticks * recorder->period);
    if (!is_of_interest(self, process, thread, now))
        return;
    struct observation seen = observe_active(self, process, thread, false);
    uint64_t kept = MIN(ticks, TICKS_PER_READ_MOST);
    recorder_count(recorder, &seen, now, kept);
    recorder->losses.overrun += seen.outcome == OUTCOME_IGNORED ? 0 : ticks - kept;
}

static struct observation observe_any(struct poll_source *self, struct process *process,
                                      struct thread *thread, const struct thread_counts *counts)
{
    bool is_queued =
        counts->queue_time - thread->counts.queue_time > counts->run_time - thread->counts.run_time;
    struct py_subject subject =
        process_subject(process, thread, recorder_copy_flags(self->recorder));
    struct snapshot *snapshot = NULL;
    thread->counts = *counts;
    enum capture_result result = reader_take_blocked(
        self->reader, &subject, process_memory(process), counts, &thread->counts_fd, &snapshot);
    thread->is_still = result == CAPTURE_TAKEN;
    return result == CAPTURE_MOVING ? observe_active(self, process, thread, is_queued)
                                    : conclude(self, process, thread, result, snapshot);
}

/* All of the thread's time is one account here, kept under ACTIVITY_ASLEEP. */
static void poll_wall(struct poll_source *self, struct process *process, struct thread *thread,
                      const struct thread_counts *counts, uint64_t now)
{
    struct recorder *recorder = self->recorder;
    int64_t *paid = &thread->paid[ACTIVITY_ASLEEP];
    struct observation *last = &thread->last[ACTIVITY_ASLEEP];
    uint64_t ticks = recorder_ticks_in(recorder, (int64_t)now - *paid);
    *paid += (int64_t)(ticks * recorder->period);
    if (!ticks || !is_of_interest(self, process, thread, now))
        return;
    bool has_run = !thread_counts_equal(counts, &thread->counts);
    if (has_run || !thread->is_still || !recorder_can_count(recorder, last))
        *last = observe_any(self, process, thread, counts);
    uint64_t most = recorder_ticks_in(recorder, recorder_oldest_debt(recorder));
    uint64_t kept = has_run ? MIN(ticks, most) : ticks;
    recorder_count(recorder, last, *paid - kept * recorder->period, kept);
    recorder->losses.overrun += last->outcome == OUTCOME_IGNORED ? 0 : ticks - kept;
}

static void poll_thread(struct poll_source *self, struct process *process, struct thread *thread)
{
    struct thread_counts counts;
    if (!thread_read_counts(process->pid, thread->tid, &thread->counts_fd, &counts)) {
        process_remove_thread(process, thread);
        process->listed_threads = 0;
        return;
    }
    /* Not the tick's time: we may have been suspended since, and the counts would be news. */
    uint64_t now = clock_now();
    if (!thread->paid[ACTIVITY_ASLEEP]) {
        /* A new thread also stands for those that came and went since the last tick. */
        int64_t gap = self->last_tick ? (int64_t)(now - self->last_tick) : 0;
        thread->paid[ACTIVITY_ASLEEP] =
            (int64_t)now - MIN(gap, recorder_oldest_debt(self->recorder));
        thread->paid[ACTIVITY_RUNNING] = (int64_t)counts.run_time;
        thread->counts = counts;
    }
    if (self->recorder->options->idle)
        poll_wall(self, process, thread, &counts, now);
    else
        poll_cpu(self, process, thread, &counts, now);
}

static void poll_threads(struct poll_source *self, struct process *process, uint64_t now)
{
    list_threads(process, now);
    for (size_t i = map_length(&process->threads); i-- > 0;)
        poll_thread(self, process, map_pointer_at(&process->threads, i));
    if (process->listed_threads)
        return;
    /* One has ended, so another may have started without changing their number. */
    list_threads(process, now);
    for (size_t i = map_length(&process->threads); i-- > 0;) {
        struct thread *thread = map_pointer_at(&process->threads, i);
        if (!thread->paid[ACTIVITY_ASLEEP])
            poll_thread(self, process, thread);
    }
}

static void notice_change(struct poll_source *self, struct process *process, uint64_t now)
{
    if (procfs_is_alive(process->pid))
        targets_on_exec(self->targets, process, 0, now);
    else
        targets_on_exit(self->targets, process, now);
}

static void tick(struct poll_source *self, uint64_t now)
{
    struct map *pythons = &self->targets->pythons;
    for (size_t i = map_length(pythons); i-- > 0;) {
        struct process *process = map_pointer_at(pythons, i);
        if (has_same_image(process))
            poll_threads(self, process, now);
        else
            notice_change(self, process, now);
    }
    recorder_trim(self->recorder, now);
    self->last_tick = now;
}

static void scan(struct poll_source *self, uint64_t now)
{
    struct targets *targets = self->targets;
    for (size_t i = map_length(&targets->all); i-- > 0;) {
        struct process *process = map_pointer_at(&targets->all, i);
        if (process->image ? !has_same_image(process) : !procfs_is_alive(process->pid))
            notice_change(self, process, now);
    }
    targets_scan(targets);
    /* Scanning a large tree is not to take more than a twentieth of a CPU. */
    uint64_t least = targets->filter ? HOST_SCAN_INTERVAL : CHILD_SCAN_INTERVAL;
    self->scan_due = now + MAX(least, MIN(20 * (clock_now() - now), HOST_SCAN_INTERVAL));
}

static void work(struct source *source, uint64_t now)
{
    struct poll_source *self = own(source);
    if (now >= self->tick_due) {
        tick(self, now);
        uint64_t period = self->recorder->period;
        self->tick_due = MAX(self->tick_due, now - period) + varied_pause(period);
    }
    if (now >= self->scan_due)
        scan(self, clock_now());
    source->due = MIN(self->tick_due, self->scan_due);
}

static void start(struct source *source, uint64_t now)
{
    struct poll_source *self = own(source);
    tick(self, now);
    self->tick_due = now + varied_pause(self->recorder->period);
    /* The default slack of 50 microseconds would hold high rates down. */
    prctl(PR_SET_TIMERSLACK, 1000);
}

static void settle(struct source *source, UNUSED bool for_good)
{
    if (own(source)->recorder->options->idle)
        tick(own(source), clock_now());
}

static void destroy(struct source *source)
{
    struct poll_source *self = own(source);
    tracer_destroy(self->tracer);
    reader_destroy(self->reader);
    free(self);
}

struct source *poll_source_create(struct targets *targets, struct recorder *recorder, bool blocking,
                                  struct error *err)
{
    array_each(pid, targets->spec->pids)
        if (blocking && !tracer_check(*pid, err))
            return NULL;
    struct poll_source *self = xcalloc(1, sizeof(*self));
    *self = (struct poll_source){
        .source = {blocking ? "ptrace" : "poll", -1, 0, start, work, settle, destroy},
        .targets = targets,
        .recorder = recorder,
        .reader = reader_create(),
        .tracer = blocking ? tracer_create() : NULL,
    };
    targets_attach(targets, &(struct target_hooks){.found = on_found, .keep_probing = true});
    return &self->source;
}
