/* Sampling with BPF: ticks and the lives of processes arrive, in order, through one ring. */
#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/util.h"
#include "move_event.h"
#include "proc/cpu_time.h"
#include "proc/procfs.h"
#include "sampler/cpu_clock.h"
#include "sampler/deaths.h"
#include "sampler/io_split.h"
#include "sampler/missed_children.h"
#include "sampler/source.h"
#include "sampler/spell_news.h"
#include "sampler/throttle.h"
#include "sampler/wall_clock.h"
#include "sampler/workers.h"

#define DRAIN_INTERVAL (250 * MILLISECOND)
/* Incidents wake the reader themselves, and a whole host has no end to look out for. */
#define FRUGAL_DRAIN_INTERVAL SECOND
#define EXIT_INTERVAL MILLISECOND
#define ORPHAN_INTERVAL (20 * MILLISECOND)
#define UPKEEP_INTERVAL (2 * SECOND)
/* When only incidents are wanted, upkeep takes no more than this part of a CPU. */
#define FRUGAL_UPKEEP_SHARE 10000
#define FRUGAL_UPKEEP_INTERVAL_MOST (30 * SECOND)
#define DESCENDANTS_MOST 8192
#define HOST_PROCESSES_MOST 32768

struct bpf_source {
    struct source source;
    struct targets *targets;
    struct recorder *recorder;
    struct bpf_capture *capture;
    bool idle;
    bool counts_time; /* false when only incidents are wanted */
    bool finds_stalls;
    struct wall_clock wall; /* when idle */
    struct cpu_clock cpu;   /* otherwise */
    struct throttle throttle;
    struct spell_news spells;
    struct missed_children missed;
    struct last_words_table last_words;
    bool started;
    bool has_told_of_crowd;
    uint64_t upkeep_due, recount_due;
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
    pid_t pid = process_info(process)->pid;
    unwinder_expect_process(self->recorder->unwinder, process);
    task_clock_on_found(self->recorder->tasks, process, since);
    if ((self->idle || self->finds_stalls) && !by_fork)
        process_locate_gils(process);
    if (!by_fork) {
        publish(self, process);
        check_for_crowd(self, process);
    }
    if (self->finds_stalls && !by_fork)
        spell_news_on_found(&self->spells, process);
    if (!self->started)
        return;
    missed_children_on_found(&self->missed, pid);
    if (!by_fork) {
        bpf_capture_tick_process(self->capture, pid);
        other_programs_on_found(&self->source.others, process);
    }
    if (!self->idle && self->counts_time)
        cpu_clock_open(&self->cpu, pid, by_fork);
    else if (self->idle && !by_fork)
        wall_clock_sync_threads(&self->wall, process);
}

static void on_lost(void *context, struct process *process, uint64_t time)
{
    struct bpf_source *self = context;
    task_clock_on_lost(self->recorder->tasks, process, time);
    last_words_forget(&self->last_words, process_info(process)->pid);
    spell_news_on_lost(&self->spells, process, time);
    if (self->idle)
        wall_clock_remove_process(&self->wall, process, time);
    else
        cpu_clock_close(&self->cpu, process_info(process)->pid, 0);
}

static void on_judged(void *context, uint32_t program, bool is_non_python)
{
    bpf_capture_mark_program(((struct bpf_source *)context)->capture, program, is_non_python);
}

static void on_revised(void *context, pid_t pid)
{
    struct bpf_source *self = context;
    struct process *process = targets_find(self->targets, pid);
    if (process)
        publish(self, process);
    else
        bpf_capture_stop_sampling(self->capture, pid);
}

/* False when the snapshot is of another program than the one that `process` runs. */
static bool keep_names(const struct bpf_source *self, const struct process *process,
                       const struct snapshot *snapshot)
{
    bool is_known = process && process_info(process)->image == snapshot->image;
    code_cache_keep_names(unwinder_codes(self->recorder->unwinder),
                          &(struct code_context){is_known ? &process_info(process)->runtime : NULL,
                                                 snapshot,
                                                 is_known ? process_memory(process) : NULL});
    return is_known;
}

/* `process` is NULL when the snapshot is of another program than any that is known. */
static void count_snapshot(struct bpf_source *self, struct process *process,
                           const struct snapshot *snapshot)
{
    struct recorder *recorder = self->recorder;
    uint64_t ran = snapshot->activity == ACTIVITY_RUNNING ? snapshot->weight : 0;
    recorder->cpu_time += ran;
    recorder->system_time += snapshot->in_kernel ? ran : 0;
    if (!process) {
        recorder_lose(recorder, LOSS_UNREADABLE, ran);
    } else if (self->idle) {
        wall_clock_on_snapshot(&self->wall, process, snapshot);
        publish_gil_news(self, process);
    } else {
        cpu_clock_on_tick(&self->cpu, process, snapshot);
    }
}

static void on_snapshot(void *context, const struct snapshot *snapshot)
{
    struct bpf_source *self = context;
    struct recorder *recorder = self->recorder;
    struct process *process = targets_find(self->targets, snapshot->pid);
    struct process *departed = process ? NULL : targets_find_departed(self->targets, snapshot->pid);
    bool is_known = keep_names(self, process ?: departed, snapshot);
    if (is_known && process && snapshot->flags & SNAPSHOT_AT_FORK)
        starters_on_snapshot(&self->source.others.starters, process, snapshot);
    if (is_known && process && snapshot->kind == RECORD_LAST_WORDS)
        last_words_on_snapshot(&self->last_words, snapshot);
    if (departed || snapshot->flags & SNAPSHOT_AT_FORK || snapshot->kind == RECORD_LAST_WORDS)
        return;
    if (snapshot->flags & SNAPSHOT_IS_LOOK) {
        if (is_known)
            callers_on_look(recorder->callers, process, snapshot);
        return;
    }
    if (is_known && self->finds_stalls)
        spell_news_on_snapshot(&self->spells, snapshot);
    if (snapshot->weight && self->counts_time)
        count_snapshot(self, is_known ? process : NULL, snapshot);
}

static void on_thread_born(struct bpf_source *self, pid_t tid, const struct process_event *event)
{
    struct process *process = self->started ? targets_find(self->targets, event->pid) : NULL;
    if (process && tid != (pid_t)event->pid && !process_gils(process))
        process_locate_gils(process);
    if (process)
        publish_gil_news(self, process);
    wall_clock_on_birth(&self->wall, process, tid, event);
}

static void on_thread_event(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    struct thread *thread = process ? threads_find(process_threads(process), event->other) : NULL;
    if (thread && event->kind == RECORD_THREAD_DIED)
        wall_clock_remove_thread(&self->wall, process, thread, event->time);
    else if (thread)
        wall_clock_on_wait_ended(thread, (const struct wait_event *)event);
}

/* We may have published the old program's Python after an exec had withdrawn it. */
static void withdraw_if_lost(struct bpf_source *self, pid_t pid, bool was_python)
{
    if (was_python && !targets_find(self->targets, pid))
        bpf_capture_stop_sampling(self->capture, pid);
}

static void on_fork(struct bpf_source *self, const struct process_event *event)
{
    other_programs_on_fork(&self->source.others, (pid_t)event->other, (pid_t)event->pid,
                           event->image);
    targets_on_fork(self->targets, event->other, event->pid, event->image, event->time);
    if (self->idle && event->image)
        on_thread_born(self, (pid_t)event->pid, event);
}

static void on_exec(struct bpf_source *self, const struct process_event *event)
{
    bool was_python = targets_find(self->targets, event->pid);
    bool is_handed_over = self->recorder->options->child_programs &&
                          cpu_clock_hand_over(&self->cpu, (pid_t)event->pid, event->value);
    cpu_clock_close(&self->cpu, (pid_t)event->pid, event->value);
    other_programs_on_exec(&self->source.others, (pid_t)event->pid, event->value,
                           is_handed_over ? event->value : 0);
    missed_children_on_exec(&self->missed, (pid_t)event->pid);
    targets_on_exec(self->targets, event->pid, event->other, event->time);
    withdraw_if_lost(self, event->pid, was_python);
}

static void on_exited(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    if (process && !self->idle && self->counts_time)
        cpu_clock_on_exit(&self->cpu, process, event);
    other_programs_on_exit(&self->source.others, (pid_t)event->pid, event->value);
    unfollowed_on_exit(&self->recorder->unfollowed, (pid_t)event->pid,
                       event->reaped_time * MILLISECOND);
    targets_on_exit(self->targets, event->pid, event->time);
}

static void after_exit(struct bpf_source *self, const struct process_event *event)
{
    cpu_clock_after_exit(&self->cpu, event);
    if (event->kind == RECORD_REAPED)
        other_programs_on_reaped(&self->source.others, (pid_t)event->pid, event->value);
}

static void on_probe_request(struct bpf_source *self, const struct process_event *event)
{
    other_programs_on_new_code(&self->source.others, (pid_t)event->pid, event->time);
    targets_probe(self->targets, event->pid);
}

static void on_workers(struct bpf_source *self, pid_t pid)
{
    struct process *process = targets_find(self->targets, pid);
    if (!process || !workers_expect(self->recorder, process))
        return;
    bpf_capture_follow_workers(self->capture);
    log_detail("process %d has busy native threads, whose callers are sought", pid);
}

static void on_spell(struct bpf_source *self, const struct process_event *event)
{
    struct process *process = targets_find(self->targets, event->pid);
    if (!process)
        return;
    if (event->value == SPELL_FIRST && !process_gils(process))
        process_locate_gils(process);
    publish_gil_news(self, process);
    spell_news_on_event(&self->spells, process, (const struct spell_event *)event);
}

static void on_event(void *context, const struct process_event *event)
{
    struct bpf_source *self = context;
    if (event->kind == RECORD_FORK)
        on_fork(self, event);
    else if (event->kind == RECORD_EXEC)
        on_exec(self, event);
    else if (event->kind == RECORD_EXIT)
        on_exited(self, event);
    else if (event->kind == RECORD_EXIT_TICK || event->kind == RECORD_REAPED)
        after_exit(self, event);
    else if (event->kind == RECORD_DELIVERY || event->kind == RECORD_DEATH)
        deaths_on_event(self->recorder, &self->last_words, targets_find(self->targets, event->pid),
                        event);
    else if (event->kind == RECORD_EXEC_NAMES)
        other_programs_on_names(&self->source.others, (const struct exec_names *)event);
    else if (event->kind == RECORD_MOVE)
        targets_on_move(self->targets, event->pid, event->other,
                        ((const struct move_event *)event)->path, event->time);
    else if (event->kind == RECORD_PROBE_REQUEST)
        on_probe_request(self, event);
    else if (event->kind == RECORD_GIL_WAIT)
        recorder_count_gil_wait(self->recorder, event->pid, event->other, event->value);
    else if (event->kind == RECORD_WORKERS)
        on_workers(self, (pid_t)event->pid);
    else if (event->kind == RECORD_SPELL)
        on_spell(self, event);
    else if (event->kind == RECORD_UNCOPIED)
        wall_clock_expect_reads(&self->wall);
    else if (event->kind == RECORD_THREAD_BORN)
        on_thread_born(self, (pid_t)event->other, event);
    else
        on_thread_event(self, event);
}

static void forget(struct bpf_source *self, pid_t pid, uint64_t now)
{
    bpf_capture_forget(self->capture, pid);
    other_programs_on_exit(&self->source.others, pid, 0);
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
            if (!targets_find(self->targets, *pid))
                other_programs_on_exec(&self->source.others, *pid, process_cpu_time(*pid), 0);
        } else {
            forget(self, *pid, now);
        }
    }
    targets_scan(self->targets);
    other_programs_adopt(&self->source.others);
}

static void read_counters(struct bpf_source *self, uint64_t now)
{
    struct capture_counters counters = bpf_capture_counters(self->capture);
    bool lost_events = counters.events_lost != self->counted.events_lost;
    recorder_lose(self->recorder, LOSS_FELL_BEHIND, counters.untimed - self->counted.untimed);
    throttle_adjust(&self->throttle, &counters, now);
    targets_on_overflow(self->targets, counters.unwatched - self->counted.unwatched);
    self->recorder->tick_cost = counters.snapshot_time / MAX(counters.snapshots, 1);
    self->recorder->gil_waits_lost = counters.waits_lost;
    self->counted = counters;
    if (lost_events)
        start_over(self, now);
}

static void keep_up(struct bpf_source *self, uint64_t now)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < targets_count(self->targets); i++) {
        struct process *process = targets_at(self->targets, i);
        if (self->counts_time)
            check_for_crowd(self, process);
        if (!self->idle)
            threads_prune(process_threads(process), now - UPKEEP_INTERVAL);
        else if (threads_count(process_threads(process)) > 1)
            process_locate_gils(process);
        publish_gil_news(self, process);
    }
    targets_review(self->targets, now);
    missed_children_read(&self->missed);
    if (target_spec_is_wide(targets_spec(self->targets)))
        targets_scan(self->targets);
    uint64_t cost = self->counts_time ? 0 : clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
    self->upkeep_due =
        now + MIN(MAX(UPKEEP_INTERVAL, FRUGAL_UPKEEP_SHARE * cost), FRUGAL_UPKEEP_INTERVAL_MOST);
}

enum urgency {
    WHEN_DUE,
    AT_ONCE,
    FOR_GOOD,
};

static void count_cpu_time(struct bpf_source *self, enum urgency urgency)
{
    cpu_clock_read(&self->cpu, urgency != WHEN_DUE);
    cpu_clock_on_dropped(&self->cpu, bpf_capture_counters(self->capture).dropped_time);
    bpf_capture_drain(self->capture);
    if (urgency == FOR_GOOD)
        cpu_clock_finish(&self->cpu);
    else
        cpu_clock_balance(&self->cpu, urgency == AT_ONCE);
}

static void count_wall_time(struct bpf_source *self, enum urgency urgency, uint64_t now)
{
    if (urgency == FOR_GOOD)
        wall_clock_end_at(&self->wall, now);
    bpf_capture_drain(self->capture);
    if (urgency == WHEN_DUE && now < self->wall.round_due)
        return;
    wall_clock_round(&self->wall, self->targets, urgency == AT_ONCE, now);
    if (urgency == FOR_GOOD)
        wall_clock_finish(&self->wall, self->targets, now);
}

static void count_time(struct bpf_source *self, enum urgency urgency, uint64_t now)
{
    other_programs_read(&self->source.others, urgency != WHEN_DUE);
    if (!self->counts_time)
        bpf_capture_drain(self->capture);
    else if (self->idle)
        count_wall_time(self, urgency, now);
    else
        count_cpu_time(self, urgency);
    other_programs_count(&self->source.others, urgency == FOR_GOOD);
}

static void count_missed_children(struct bpf_source *self, enum urgency urgency, uint64_t now)
{
    if (!self->missed.clock || (urgency == WHEN_DUE && now < self->recount_due) ||
        !bpf_capture_take_crowding(self->capture))
        return;
    missed_children_read(&self->missed);
    if (urgency != FOR_GOOD)
        count_time(self, AT_ONCE, now);
    missed_children_count(&self->missed);
    self->recount_due = now + UPKEEP_INTERVAL;
}

static void take_in(struct bpf_source *self, enum urgency urgency, uint64_t now)
{
    count_time(self, urgency, now);
    (urgency == FOR_GOOD ? spell_news_finish : spell_news_round)(&self->spells, now);
    read_counters(self, now);
    count_missed_children(self, urgency, now);
    while (array_length(self->doubtful))
        forget(self, array_pop(self->doubtful), now);
    recorder_trim(self->recorder, now);
    if (now >= self->upkeep_due)
        keep_up(self, now);
}

static void work(struct source *source, uint64_t now)
{
    struct bpf_source *self = own(source);
    take_in(self, WHEN_DUE, now);
    targets_review_ranks(self->targets, now);
    source->awaits_exits = !targets_count(self->targets) && cpu_clock_awaits_exits(&self->cpu);
    bool may_end = source->awaits_exits && targets_have_ended(self->targets, now);
    bool may_doze = !self->counts_time && target_spec_is_wide(targets_spec(self->targets));
    uint64_t pause = may_doze ? FRUGAL_DRAIN_INTERVAL : DRAIN_INTERVAL;
    source->due = now + (may_end ? EXIT_INTERVAL : pause);
    if (!targets_count(self->targets) && other_programs_are_awaited(&source->others))
        source->due = MIN(source->due, now + ORPHAN_INTERVAL);
    if (self->idle)
        source->due = MIN(source->due, self->wall.round_due);
    source->due = MIN(source->due, self->spells.due);
}

static void start(struct source *source, uint64_t now)
{
    struct bpf_source *self = own(source);
    bpf_capture_drain(self->capture);
    bpf_capture_enable_ticks(self->capture, true);
    self->started = true;
    other_programs_start(&source->others);
    missed_children_start(&self->missed, &source->others);
    for (size_t i = 0; i < targets_count(self->targets); i++) {
        struct process *process = targets_at(self->targets, i);
        if (self->idle)
            wall_clock_sync_threads(&self->wall, process);
        else if (self->counts_time)
            cpu_clock_open(&self->cpu, process_info(process)->pid, false);
    }
    self->upkeep_due = now + UPKEEP_INTERVAL;
}

static void settle(struct source *source, bool for_good)
{
    struct bpf_source *self = own(source);
    if (for_good)
        bpf_capture_enable_ticks(self->capture, false);
    take_in(self, for_good ? FOR_GOOD : AT_ONCE, clock_now());
}

static void hold(void *source)
{
    bpf_capture_hold(own(source)->capture);
    own(source)->source.due = 0;
}

static void move(struct source *source, struct copier *copier)
{
    spell_news_move(&own(source)->spells, copier);
}

static void destroy(struct source *source)
{
    struct bpf_source *self = own(source);
    spell_news_deinit(&self->spells);
    wall_clock_deinit(&self->wall);
    cpu_clock_deinit(&self->cpu);
    missed_children_deinit(&self->missed);
    last_words_deinit(&self->last_words);
    other_programs_deinit(&source->others);
    bpf_capture_destroy(self->capture);
    array_free(self->doubtful);
    free(self);
}

static bool is_selected(void *targets, pid_t pid)
{
    return targets_selects(targets, pid);
}

/* One without Python needs ticks too: they tell when it has loaded some. */
static pid_t *list_selected(void *targets)
{
    AUTO_ARRAY pid_t *followed = targets_pids(targets);
    pid_t *selected = NULL;
    array_each(pid, followed)
        if (targets_selects(targets, *pid))
            array_push(selected, *pid);
    return selected;
}

/* Waits for the GIL are timed by a clock that stays on them until the thread runs. */
static bool shows_throttling(const struct sampler_options *options)
{
    return options->states && options->minds_quotas && !options->time_gil_waits;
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
        .copy = recorder_copy_flags(recorder) | workers_copy_flags(options),
        .program = unwinder_program(recorder->unwinder),
        .stall = options->stall,
        .skips_samples = options->incidents_only,
        .processes = most_processes(spec),
        .allow_unsafe_kernel = options->allow_unsafe_kernel,
        .follow_children = spec->subprocesses || target_spec_is_wide(spec),
        .watch_all = target_spec_is_wide(spec),
        .follow_exits = !options->idle || options->child_programs,
        .counts_programs = options->child_programs,
        .reports_deaths = !options->ignores_deaths,
        .track_threads = options->idle,
        .brief_wait = wall_clock_brief_wait(recorder),
        .time_gil_waits = options->time_gil_waits,
        .tells_throttling = shows_throttling(options),
        .descriptor_places = options->split_io ? io_split_places() : NULL,
        .wake_for_threads = recorder_tells_threads_apart(recorder),
        .audience = {target_spec_is_wide(spec) && !spec->cgroup && !spec->container, list_selected,
                     is_selected, targets, spec->subprocesses || target_spec_is_wide(spec)},
        .on_snapshot = on_snapshot,
        .on_event = on_event,
        .context = self,
    };
    struct bpf_capture *capture = bpf_capture_create(&capture_options, err);
    if (!capture || !unwinder_expect_ticks(recorder->unwinder, err)) {
        bpf_capture_destroy(capture);
        return NULL;
    }
    *self = (struct bpf_source){
        .source = {"bpf", bpf_capture_fd(capture), .start = start, work, settle, destroy, hold,
                   move},
        .targets = targets,
        .recorder = recorder,
        .capture = capture,
        .idle = options->idle,
        .counts_time = !options->incidents_only,
        .finds_stalls = options->stall,
    };
    self->source.shows_throttling = shows_throttling(options);
    other_programs_init(&self->source.others, recorder, targets, false);
    code_cache_set_supplier(unwinder_codes(recorder->unwinder),
                            (struct code_supplier){bpf_capture_resend_names, capture});
    wall_clock_init(&self->wall, bpf_capture_clocks(capture), recorder);
    cpu_clock_init(&self->cpu, recorder);
    spell_news_init(&self->spells, recorder, capture);
    throttle_init(&self->throttle, capture, recorder);
    targets_attach(targets,
                   &(struct target_hooks){self, on_watch, on_found, on_lost, .judged = on_judged,
                                          .revised = on_revised, .probing = PROBE_ON_REQUEST});
    return &TAKE(self)->source;
}
