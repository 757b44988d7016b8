/* Sampling without BPF: by our own clock, from /proc and the targets' memory. This finds the
 * processes and threads, and says when to look at them. */
#include <fcntl.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/shortage.h"
#include "base/util.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "sampler/poll_deaths.h"
#include "sampler/poll_exits.h"
#include "sampler/poll_threads.h"
#include "sampler/punctual.h"
#include "sampler/source.h"
#include "sampler/spell_polls.h"
#include "sampler/tree_clock.h"

#define SCAN_PAUSE_MOST SECOND
/* Between two readings of the processes' clocks, however low the rate. */
#define GLANCE_PAUSE (25 * MILLISECOND)
/* No clock tells how long a thread lived. So while they come and go, ticks are this frequent at any
 * rate, if that takes no more than a twentieth of a CPU. */
#define TURNOVER_PAUSE (5 * MILLISECOND)
#define TURNOVER_MEMORY SECOND
#define PACE_SPAN (500 * MILLISECOND)
#define PACE_TICKS 32

struct poll_source {
    struct source source;
    struct targets *targets;
    struct poller poller;
    struct tree_clock *clock; /* NULL until the start, and when time is counted by the clock */
    struct poll_exits exits;  /* with the clock */
    struct spell_polls spells;
    struct poll_deaths deaths;
    struct map processes; /* pid -> struct polled_process */
    uint64_t tick_due, scan_due, full_scan_due, glance_due;
    uint64_t tick_cost; /* a running mean of the CPU time of a tick */
    uint64_t pace_since, pace_ticks;
};

struct polled_process {
    int image_fd; /* tells when it has exec'd or exited */
    uint32_t listed_threads;
    bool has_execed; /* though that descriptor does not tell */
    /* Of a fork, whose address space may be its parent's and so outlast its exec; else 0. */
    uint64_t found_at;
    uint64_t check_due;
};

static struct poll_source *own(struct source *source)
{
    return CONTAINER_OF(source, struct poll_source, source);
}

/* These descriptors hold on to the address space that they were opened on. `pagemap` says whether
 * that is still in use without waiting for its lock, but is open to fewer users. */
static int open_image(pid_t tid)
{
    int fd = procfs_open(tid, "pagemap", O_RDONLY);
    fd = fd >= 0 ? fd : procfs_open(tid, "maps", O_RDONLY);
    if (!descriptor_may_be_kept(fd))
        cleanup_close(&fd);
    return fd;
}

static bool image_is_in_use(int fd)
{
    char byte;
    ssize_t got = pread(fd, &byte, 1, 0);
    return got == 1 || (got < 0 && errno == EINVAL);
}

static bool is_plain_fork(pid_t pid)
{
    struct task_stat stat;
    return procfs_stat(pid, &stat) && stat.is_plain_fork;
}

/* For an exec between the search and now, which is just when a new child is likely to make one. */
static bool has_lost_runtime(const struct process *process)
{
    const struct walk_roots *roots = &process_info(process)->runtime.roots;
    uint64_t word;
    return process_info(process)->parent && !roots->is_embedded &&
           !memory_read(process_memory(process), roots->interpreters, &word, sizeof(word)) &&
           !memory_is_set_aside(process_memory(process));
}

/* Among a host's processes, what one did since it was last seen not to belong may be ours. */
static void count_time_unseen(struct poll_source *self, pid_t pid)
{
    struct absence absence = targets_last_absence(self->targets, pid);
    uint64_t last_tick = self->poller.last_tick;
    if (self->clock) {
        tree_clock_include(self->clock, pid, absence.cpu_time);
    } else if (last_tick && target_spec_is_wide(targets_spec(self->targets))) {
        /* A new thread stands for the time since the last tick, unless that was long ago. */
        uint64_t now = clock_now();
        uint64_t until = poller_is_stall(&self->poller, now - last_tick) ? now : last_tick;
        recorder_lose(self->poller.recorder, LOSS_BEFORE_FOUND, until - MIN(until, absence.time));
    }
}

static void on_found(void *context, struct process *process, uint64_t since, UNUSED bool by_fork)
{
    struct poll_source *self = context;
    struct live_memory live;
    live_memory_init(&live, process_info(process)->pid);
    struct polled_process polled = {.found_at = is_plain_fork(live.pid) ? clock_now() : 0};
    polled.image_fd = open_image(live.pid);
    if (!image_is_in_use(polled.image_fd) && live_memory_change_reader(&live)) {
        cleanup_close(&polled.image_fd);
        polled.image_fd = open_image(live.reader);
    }
    polled.has_execed = has_lost_runtime(process);
    map_put_pointer(&self->processes, live.pid, xmemdup(&polled, sizeof(polled)));
    count_time_unseen(self, live.pid);
    poll_deaths_on_found(&self->deaths, live.pid);
    task_clock_on_found(self->poller.recorder->tasks, process, since);
    other_programs_on_found(&self->source.others, process);
}

static void on_lost(void *context, struct process *process, uint64_t time)
{
    struct poll_source *self = context;
    task_clock_on_lost(self->poller.recorder->tasks, process, time);
    spell_polls_forget(&self->spells, process);
    struct map *processes = &self->processes;
    struct polled_process *polled = map_get_pointer(processes, process_info(process)->pid);
    map_remove(processes, process_info(process)->pid);
    cleanup_close(&polled->image_fd);
    free(polled);
    poll_deaths_on_lost(&self->deaths, process_info(process)->pid);
    threads_prune(process_threads(process), NEVER);
    if (self->clock)
        tree_clock_release(self->clock, process_info(process)->pid);
}

/* The child of a vfork execs soon, so the checks get rarer as it ages. */
static void check_fork(struct polled_process *polled, pid_t pid)
{
    uint64_t now = clock_now();
    if (!polled->found_at || now < polled->check_due)
        return;
    struct task_stat stat;
    polled->has_execed |= procfs_stat(pid, &stat) && !stat.is_plain_fork;
    polled->check_due = now + (now - polled->found_at) / 4;
}

static bool has_same_image(const struct poll_source *self, pid_t pid)
{
    struct polled_process *polled = map_get_pointer(&self->processes, pid);
    if (polled)
        check_fork(polled, pid);
    if (polled && polled->has_execed)
        return false;
    return polled && polled->image_fd >= 0 ? image_is_in_use(polled->image_fd)
                                           : targets_is_alive(self->targets, pid);
}

static void list_threads(struct process *process, struct polled_process *polled, uint64_t now)
{
    pid_t pid = process_info(process)->pid;
    size_t count = procfs_thread_count(pid);
    if (!count || count == polled->listed_threads)
        return;
    polled->listed_threads = count;
    AUTO_ARRAY pid_t *tids = procfs_threads(pid);
    array_each(tid, tids)
        threads_note(process_threads(process), *tid, now);
    threads_prune(process_threads(process), now);
    process_locate_gils(process);
}

static void poll_threads(struct poll_source *self, struct process *process, uint64_t now)
{
    struct polled_process *polled = map_get_pointer(&self->processes, process_info(process)->pid);
    struct threads *threads = process_threads(process);
    list_threads(process, polled, now);
    bool all_live = true;
    for (size_t i = threads_count(threads); i-- > 0;)
        all_live &= poll_thread(&self->poller, process, threads_at(threads, i));
    if (all_live)
        return;
    /* One has ended, so another may have started without changing their number. */
    polled->listed_threads = 0;
    list_threads(process, polled, now);
    for (size_t i = threads_count(threads); i-- > 0;) {
        struct thread *thread = threads_at(threads, i);
        if (!thread_attachment(thread) && !poll_thread(&self->poller, process, thread))
            polled->listed_threads = 0;
    }
}

static void notice_change(struct poll_source *self, pid_t pid, uint64_t now)
{
    if (!targets_is_alive(self->targets, pid)) {
        struct process *process = targets_find(self->targets, pid);
        if (process)
            poll_deaths_on_exit(&self->deaths, process, now);
        if (process && self->clock)
            poll_exits_add(&self->exits, process, now);
        other_programs_on_exit(&self->source.others, pid, 0);
        targets_on_exit(self->targets, pid, now);
        return;
    }
    uint64_t cpu_time = self->clock ? tree_clock_exclude(self->clock, pid) : process_cpu_time(pid);
    if (!target_spec_is_wide(targets_spec(self->targets)))
        other_programs_on_exec(&self->source.others, pid, cpu_time, 0);
    targets_on_exec(self->targets, pid, 0, now);
}

static void tick(struct poll_source *self, uint64_t now)
{
    uint64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    targets_review(self->targets, now);
    targets_review_ranks(self->targets, now);
    for (size_t i = targets_count(self->targets); i-- > 0;) {
        struct process *process = targets_at(self->targets, i);
        pid_t pid = process_info(process)->pid;
        self->poller.has_run = false;
        if (has_same_image(self, pid))
            poll_threads(self, process, now);
        else
            notice_change(self, pid, now);
        if (self->clock && self->poller.has_run)
            tree_clock_look(self->clock, pid);
    }
    if (self->poller.recorder->options->stall)
        spell_polls_round(&self->spells, self->targets);
    poll_exits_tick(&self->exits, now - self->poller.last_tick, now);
    poll_deaths_age(&self->deaths, now);
    recorder_trim(self->poller.recorder, now);
    self->poller.last_tick = now;
    self->tick_cost = (7 * self->tick_cost + clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time) / 8;
}

static void scan_in_full(struct poll_source *self, uint64_t now)
{
    AUTO_ARRAY pid_t *pids = targets_pids(self->targets);
    array_each(pid, pids)
        if (!has_same_image(self, *pid))
            notice_change(self, *pid, now);
    targets_scan(self->targets);
    other_programs_adopt(&self->source.others);
}

/* Scanning a large tree is not to take more than a twentieth of a CPU, nor looking for Python in
 * new processes more than a third. Of a whole host, most scans take in only the young. */
static void scan(struct poll_source *self, uint64_t now)
{
    const struct target_spec *spec = targets_spec(self->targets);
    bool is_wide = target_spec_is_wide(spec);
    if (is_wide && now >= self->full_scan_due) {
        scan_in_full(self, now);
        self->full_scan_due = now + SCAN_PAUSE_MOST;
        return;
    }
    uint64_t cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    uint32_t seen = targets_tally(self->targets)->seen;
    if (is_wide)
        targets_scan_young(self->targets, now);
    else
        scan_in_full(self, now);
    uint64_t cost = clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time;
    uint64_t pause = (targets_tally(self->targets)->seen == seen ? 20 : 3) * cost;
    if (!spec->subprocesses && !is_wide)
        pause = MAX(pause, GLANCE_PAUSE);
    self->scan_due = now + MIN(pause, SCAN_PAUSE_MOST);
}

static void plan_tick(struct poll_source *self, uint64_t now)
{
    uint64_t pause = self->poller.recorder->period;
    if (!self->poller.ledger && now < self->poller.last_turnover + TURNOVER_MEMORY)
        pause = MIN(pause, MAX(TURNOVER_PAUSE, 20 * self->tick_cost));
    self->tick_due = MAX(self->tick_due, now - pause) + varied_pause(pause);
}

/* Counts stay right when ticks are rarer than was asked for, but they rest on fewer looks. */
static void note_pace(struct poll_source *self, uint64_t now)
{
    struct recorder *recorder = self->poller.recorder;
    uint64_t span = now - self->pace_since;
    self->pace_ticks++;
    if (span < MAX(PACE_SPAN, PACE_TICKS * recorder->period))
        return;
    uint32_t rate = MAX(self->pace_ticks * SECOND / span, 1);
    if (rate < recorder->options->rate / 3 * 2)
        recorder->slowest_rate = MIN(rate, recorder->slowest_rate ?: rate);
    self->pace_since = now;
    self->pace_ticks = 0;
}

static void count_other_programs(struct poll_source *self, bool for_good)
{
    other_programs_read(&self->source.others, true);
    other_programs_count(&self->source.others, for_good);
}

static void count_cpu_time(struct poll_source *self, bool for_good)
{
    struct recorder *recorder = self->poller.recorder;
    struct tree_times times = tree_clock_read(self->clock);
    uint64_t python = times.total - MIN(times.total, other_programs_total(&self->source.others));
    cpu_ledger_settle(self->poller.ledger, python, clock_now(), for_good);
    recorder->cpu_time = times.user + times.system;
    recorder->system_time = times.system;
}

/* A scan comes just before a tick, so that a brief child is as likely to be seen as anything. */
static void work(struct source *source, uint64_t now)
{
    struct poll_source *self = own(source);
    bool ticks = now >= self->tick_due, glances = now >= self->glance_due;
    if ((ticks || glances) && now >= self->scan_due)
        scan(self, now);
    if (ticks) {
        tick(self, clock_now());
        note_pace(self, now);
        plan_tick(self, now);
    }
    /* A host's clock has only processes that ticks look at. */
    if (glances && self->clock && !target_spec_is_wide(targets_spec(self->targets)))
        tree_clock_glance(self->clock);
    if (glances)
        self->glance_due = MAX(now + GLANCE_PAUSE, self->scan_due);
    bool settles = self->clock && cpu_ledger_is_due(self->poller.ledger, now);
    if (glances || settles)
        count_other_programs(self, false);
    if (settles)
        count_cpu_time(self, false);
    source->awaits_exits = poll_exits_are_awaited(&self->exits);
    source->due = MIN(self->tick_due, self->glance_due);
}

static void start(struct source *source, uint64_t now)
{
    struct poll_source *self = own(source);
    ask_for_punctual_wakeups();
    if (self->poller.ledger)
        self->clock = tree_clock_create(self->targets);
    other_programs_start(&source->others);
    self->exits =
        (struct poll_exits){self->poller.recorder, self->poller.ledger, .clock = self->clock};
    tick(self, now);
    self->tick_due = self->pace_since = self->poller.last_turnover = now;
    plan_tick(self, now);
}

static void settle(struct source *source, bool for_good)
{
    struct poll_source *self = own(source);
    tick(self, clock_now());
    count_other_programs(self, for_good);
    if (self->clock)
        count_cpu_time(self, for_good);
    if (for_good)
        spell_polls_forget(&self->spells, NULL);
}

static void move(struct source *source, struct copier *copier)
{
    spell_polls_move(&own(source)->spells, copier);
}

static void destroy(struct source *source)
{
    struct poll_source *self = own(source);
    spell_polls_deinit(&self->spells);
    for (size_t i = 0; i < targets_count(self->targets); i++)
        on_lost(self, targets_at(self->targets, i), 0);
    map_free(&self->processes);
    poll_exits_deinit(&self->exits);
    poll_deaths_deinit(&self->deaths);
    other_programs_deinit(&source->others);
    tree_clock_destroy(self->clock);
    cpu_ledger_destroy(self->poller.ledger);
    tracer_destroy(self->poller.tracer);
    reader_deinit(&self->poller.reader);
    free(self);
}

struct source *poll_source_create(struct targets *targets, struct recorder *recorder, bool blocking,
                                  struct error *err)
{
    array_each(pid, targets_spec(targets)->pids)
        if (blocking && !tracer_check(*pid, err))
            return NULL;
    struct poll_source *self = xcalloc(1, sizeof(*self));
    *self = (struct poll_source){
        .source = {blocking ? "ptrace" : "poll", -1, .start = start, .work = work, .settle = settle,
                   .destroy = destroy, .move = move},
        .targets = targets,
        .spells.recorder = recorder,
        .deaths = {recorder, .spec = targets_spec(targets)},
        .poller = {.recorder = recorder,
                   .tracer = blocking ? tracer_create() : NULL,
                   .ledger = recorder->options->idle ? NULL : cpu_ledger_create(recorder)},
    };
    other_programs_init(&self->source.others, recorder, targets, true);
    targets_attach(targets, &(struct target_hooks){self, .found = on_found, .lost = on_lost,
                                                   .probing = PROBE_ALWAYS});
    return &self->source;
}
