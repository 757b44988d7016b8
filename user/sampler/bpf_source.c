/* Sampling with BPF: ticks and the lives of processes arrive, in order, through one ring. */
#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "sampler/bpf_events.h"
#include "sampler/io_split.h"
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

static struct bpf_source *own(struct source *source)
{
    return CONTAINER_OF(source, struct bpf_source, source);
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
        bpf_events_start_over(self, now);
}

static void keep_up(struct bpf_source *self, uint64_t now)
{
    uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < targets_count(self->targets); i++) {
        struct process *process = targets_at(self->targets, i);
        if (self->counts_time)
            bpf_events_check_for_crowd(self, process);
        if (!self->idle)
            threads_prune(process_threads(process), now - UPKEEP_INTERVAL);
        else if (threads_count(process_threads(process)) > 1)
            process_locate_gils(process);
        bpf_events_publish_gil_news(self, process);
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
        bpf_events_forget(self, array_pop(self->doubtful), now);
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

static void prepare(struct source *source)
{
    bpf_capture_drain(own(source)->capture);
    bpf_capture_enable_ticks(own(source)->capture, true);
}

static void start(struct source *source, uint64_t now)
{
    struct bpf_source *self = own(source);
    self->started_at = now;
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
        .on_snapshot = bpf_events_on_snapshot,
        .on_event = bpf_events_on_event,
        .context = self,
    };
    struct bpf_capture *capture = bpf_capture_create(&capture_options, err);
    if (!capture || !unwinder_expect_ticks(recorder->unwinder, err)) {
        bpf_capture_destroy(capture);
        return NULL;
    }
    *self = (struct bpf_source){
        .source = {"bpf", bpf_capture_fd(capture), .prepare = prepare, start, work, settle, destroy,
                   hold, move},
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
    bpf_events_attach(self);
    return &TAKE(self)->source;
}
