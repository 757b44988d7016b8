#include "sampler/task_clock.h"

#include <errno.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/log.h"
#include "capture/task_sweep.h"
#include "sampler/sweep_budget.h"
#include "sampler/task_ledger.h"

/* A sweep that comes later than this after its slot, and than the slot is long, is too late. */
#define DELAY_MOST (2 * SECOND)
/* A recording that would end with more than this unswept gets one more sweep. */
#define STRETCH_MOST SECOND
#define INTERLUDE_INTERVAL (20 * MILLISECOND)
#define TASKS_PER_CLOCK_READ 64

struct clocked_process {
    struct process *process;
    struct task_sweeper *sweeper;
    struct task_ledger ledger;
    struct sweep_pace pace;
    uint64_t swept_at; /* 0 before the first sweep of its pace */
};

struct task_clock {
    struct recorder *recorder;
    struct map processes; /* by pid */
    struct sweep_budget budget;
    uint64_t start; /* 0 unless it is running */
    uint64_t due;
    struct interlude interlude;
    uint64_t interlude_due;
    struct map complaints; /* by the hash of their text */
};

struct sweep_visit {
    struct task_clock *clock;
    struct task_tally tally;
    size_t tasks;
};

struct task_clock *task_clock_create(struct recorder *recorder)
{
    struct task_clock clock = {recorder, .budget = {.shortest_slot = recorder->period},
                               .due = NEVER};
    return xmemdup(&clock, sizeof(clock));
}

static void destroy_process(struct clocked_process *swept)
{
    task_sweeper_destroy(swept->sweeper);
    task_ledger_deinit(&swept->ledger);
    free(swept);
}

void task_clock_destroy(struct task_clock *clock)
{
    if (!clock)
        return;
    map_free_with(&clock->processes, destroy_process);
    map_free(&clock->complaints);
    free(clock);
}

/* It has no task on its ledger, or none yet. */
static void begin(struct task_clock *clock, struct clocked_process *swept, uint64_t from)
{
    swept->swept_at = 0;
    swept->ledger.counted_until = from;
    sweep_budget_begin(&clock->budget, &swept->pace, from, clock_now());
    clock->due = MIN(clock->due, swept->pace.due);
}

void task_clock_on_found(struct task_clock *clock, struct process *process, uint64_t since)
{
    if (!clock)
        return;
    struct clocked_process *swept = xcalloc(1, sizeof(*swept));
    *swept = (struct clocked_process){.process = process, .sweeper = task_sweeper_create()};
    map_put_pointer(&clock->processes, process_info(process)->pid, swept);
    sweep_budget_join(&clock->budget, &swept->pace, false);
    if (clock->start)
        begin(clock, swept, MAX(since, clock->start));
}

/* A loop has had at least one task, though no sweep came to tell how many. */
static void close_account(struct task_clock *clock, struct clocked_process *swept, uint64_t time)
{
    if (swept->pace.is_busy && !swept->swept_at && time > swept->pace.from)
        recorder_lose(clock->recorder, LOSS_UNSEEN, time - swept->pace.from);
    task_ledger_count(&swept->ledger, clock->recorder, time);
}

void task_clock_on_lost(struct task_clock *clock, const struct process *process, uint64_t time)
{
    pid_t pid = process_info(process)->pid;
    struct clocked_process *swept = clock ? map_get_pointer(&clock->processes, pid) : NULL;
    if (!swept)
        return;
    if (clock->start)
        close_account(clock, swept, MAX(time, swept->pace.began));
    sweep_budget_leave(&clock->budget, &swept->pace);
    map_remove(&clock->processes, pid);
    destroy_process(swept);
}

void task_clock_start(struct task_clock *clock, uint64_t now, struct interlude interlude)
{
    clock->start = now;
    clock->interlude = interlude;
    for (size_t i = 0; i < map_length(&clock->processes); i++) {
        struct clocked_process *swept = map_pointer_at(&clock->processes, i);
        begin(clock, swept, now);
        /* Its tasks may be old, so it is swept at once, as part of attaching. */
        clock->due = swept->pace.due = now;
        swept->pace.until = now + clock->recorder->period;
    }
}

uint64_t task_clock_due(const struct task_clock *clock)
{
    return clock->due;
}

static void pause_if_due(struct task_clock *clock)
{
    if (!clock->interlude.run || clock_now() < clock->interlude_due)
        return;
    clock->interlude.run(clock->interlude.context);
    clock->interlude_due = clock_now() + INTERLUDE_INTERVAL;
}

static void visit(void *context, const struct py_task *task, const struct snapshot *snapshot)
{
    struct sweep_visit *sweep = context;
    task_tally_add(&sweep->tally, task, snapshot);
    if (++sweep->tasks % TASKS_PER_CLOCK_READ == 0)
        pause_if_due(sweep->clock);
}

/* Once for each cause: a server's workers all have the same. */
static void complain(struct task_clock *clock, const struct process *process,
                     const struct error *err)
{
    uint64_t key = hash_bytes(err->cause, strlen(err->cause));
    if (map_find(&clock->complaints, key))
        return;
    map_put(&clock->complaints, key, true);
    log_warning("suspended tasks of process %d are missing: %s", process_info(process)->pid,
                err->cause);
}

static bool has_gone(const struct process *process)
{
    uint64_t word;
    return !memory_read(process_memory(process), process_info(process)->runtime.roots.interpreters,
                        &word, sizeof(word)) &&
           errno != ETIMEDOUT;
}

/* Gives the CPU time that other threads took, as far as the sweep knows. */
static uint64_t take_sweep(struct clocked_process *swept, struct sweep_visit *sweep)
{
    struct recorder *recorder = sweep->clock->recorder;
    struct memory *memory = process_memory(swept->process);
    struct sweep_request request = {recorder_subject(recorder, swept->process, NULL),
                                    memory,
                                    .visit = visit,
                                    .context = sweep,
                                    .choice = recorder->options->choice,
                                    .allow_unsafe_kernel = recorder->options->allow_unsafe_kernel};
    struct sweep_totals totals = {0};
    struct error err = {0};
    bool is_whole = task_sweeper_sweep(swept->sweeper, &request, &totals, &err);
    size_t before = task_ledger_tasks(&swept->ledger);
    if (memory_is_set_aside(memory))
        totals.unreadable = MAX(totals.unreadable, before - MIN(before, sweep->tasks));
    else if ((!is_whole || totals.unreadable) && has_gone(swept->process))
        totals.unreadable = 0;
    else if (!is_whole)
        complain(sweep->clock, swept->process, &err);
    task_tally_add_missed(&sweep->tally, CAPTURE_MOVING, totals.unproved);
    task_tally_add_missed(&sweep->tally, CAPTURE_REFUSED, totals.unreadable);
    task_tally_finish(&sweep->tally);
    if (is_whole)
        task_tally_publish(&sweep->tally, swept->swept_at);
    return totals.cpu_time;
}

/* What tasks did while pybpf was held up, as by SIGSTOP, is not known. */
static void lose_delay(struct task_clock *clock, struct clocked_process *swept, uint64_t now)
{
    if (now < swept->pace.until + MAX(DELAY_MOST, swept->pace.until - swept->pace.from))
        return;
    uint64_t from = MAX(swept->pace.until, swept->ledger.counted_until);
    task_ledger_count(&swept->ledger, clock->recorder, from);
    recorder_lose(clock->recorder, LOSS_FELL_BEHIND,
                  task_ledger_tasks(&swept->ledger) * (now - from));
    swept->ledger.counted_until = now;
}

static void sweep_process(struct task_clock *clock, struct clocked_process *swept)
{
    struct recorder *recorder = clock->recorder;
    uint64_t now = swept->swept_at = clock_now(), cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    struct sweep_visit sweep = {clock, .tally = {recorder, .process = swept->process}};
    uint64_t reported = take_sweep(swept, &sweep);
    task_ledger_count(&swept->ledger, recorder, swept->pace.from);
    task_ledger_replace(&swept->ledger, recorder, sweep.tally.groups);
    lose_delay(clock, swept, now);
    bool found_tasks = sweep.tasks || array_length(sweep.tally.groups);
    task_tally_deinit(&sweep.tally);
    sweep_budget_spend(&clock->budget, &swept->pace, now,
                       MAX(reported, clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time), found_tasks);
    recorder->sweeps += swept->pace.is_busy;
    pause_if_due(clock);
}

/* A thread has been seen in a loop, so the process need not wait for its next quiet sweep. */
static void heed_sightings(struct task_clock *clock)
{
    array_each(sighting, clock->recorder->loop_sightings) {
        struct clocked_process *swept = map_get_pointer(&clock->processes, sighting->pid);
        if (!swept || swept->pace.is_busy)
            continue;
        uint64_t since = sighting->time - clock->recorder->period / 2;
        sweep_budget_join(&clock->budget, &swept->pace, true);
        begin(clock, swept, MAX(since, MAX(swept->pace.began, swept->swept_at)));
    }
    array_clear(clock->recorder->loop_sightings);
}

void task_clock_work(struct task_clock *clock)
{
    if (!clock->start)
        return;
    heed_sightings(clock);
    uint64_t now = clock_now();
    if (now < clock->due)
        return;
    clock->due = NEVER;
    clock->interlude_due = now + INTERLUDE_INTERVAL;
    for (size_t i = 0; i < map_length(&clock->processes); i++) {
        struct clocked_process *swept = map_pointer_at(&clock->processes, i);
        if (swept->pace.due <= now)
            sweep_process(clock, swept);
        clock->due = MIN(clock->due, swept->pace.due);
    }
}

void task_clock_settle(struct task_clock *clock, uint64_t now, bool for_good)
{
    heed_sightings(clock);
    for (size_t i = 0; i < map_length(&clock->processes); i++) {
        struct clocked_process *swept = map_pointer_at(&clock->processes, i);
        if (for_good && swept->pace.is_busy &&
            (!swept->swept_at || now > swept->pace.from + STRETCH_MOST)) {
            swept->pace.until = now;
            sweep_process(clock, swept);
        }
        task_ledger_count(&swept->ledger, clock->recorder, MAX(now, swept->ledger.counted_until));
    }
    if (for_good) {
        clock->start = 0;
        clock->due = NEVER;
    }
}

void task_clock_move(struct task_clock *clock, struct copier *copier)
{
    for (size_t i = 0; i < map_length(&clock->processes); i++) {
        struct clocked_process *swept = map_pointer_at(&clock->processes, i);
        task_ledger_move(&swept->ledger, clock->recorder, copier);
    }
}
