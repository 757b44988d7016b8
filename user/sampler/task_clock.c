/* A process's time is cut into slots. Each has one sweep, at a random moment in it, which stands
 * for the whole slot. A slot's length is fixed before its sweep, from what earlier ones cost, so
 * the weight of a sweep cannot depend on what it finds. */
#include "sampler/task_clock.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/log.h"
#include "capture/task_sweep.h"
#include "sampler/task_ledger.h"

/* Of one CPU: for the processes that have shown a task or a loop, and for all the others. */
#define BUSY_BUDGET 0.018
#define QUIET_BUDGET 0.001
#define QUIET_SLOT (500 * MILLISECOND)
/* What it costs to wake up for a sweep, and what one is taken to cost before the first. */
#define TURN_COST (50 * MICROSECOND)
#define FIRST_COST (100 * MICROSECOND)
/* No sweep stands for more than this outside its own slot. */
#define STRETCH_MOST SECOND
#define INTERLUDE_INTERVAL (20 * MILLISECOND)
#define TASKS_PER_CLOCK_READ 64

struct swept_process {
    struct process *process;
    struct task_sweeper *sweeper;
    struct task_ledger ledger;
    bool is_busy;
    uint64_t found_at, swept_at; /* the last is 0 before the first sweep */
    double cost;                 /* of a sweep: a moving mean, in nanoseconds */
    uint64_t from, due, until;   /* the next sweep's slot and moment */
};

struct task_clock {
    struct recorder *recorder;
    struct map processes; /* by pid */
    double root_costs[2]; /* the sums of the costs' square roots, by is_busy */
    uint64_t start;       /* 0 unless it is running */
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
    return xmemdup(&(struct task_clock){recorder, .due = NEVER}, sizeof(struct task_clock));
}

static void destroy_process(struct swept_process *swept)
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

static void set_cost(struct task_clock *clock, struct swept_process *swept, bool is_busy,
                     double cost)
{
    clock->root_costs[swept->is_busy] -= sqrt(swept->cost);
    clock->root_costs[is_busy] += sqrt(cost);
    swept->is_busy = is_busy;
    swept->cost = cost;
}

/* Slots in proportion to the root of the cost spend the budget exactly, and let no dear process
 * starve the cheap ones. */
static uint64_t slot_length(const struct task_clock *clock, const struct swept_process *swept)
{
    double length = sqrt(swept->cost) * fmax(clock->root_costs[swept->is_busy], 0) /
                    (swept->is_busy ? BUSY_BUDGET : QUIET_BUDGET);
    uint64_t least = swept->is_busy ? 0 : MIN((swept->from - swept->found_at) / 4, QUIET_SLOT);
    return MAX((uint64_t)length, MAX(least, clock->recorder->period));
}

/* The slot begins at `from`, but its moment cannot be before `earliest`. */
static void plan(struct task_clock *clock, struct swept_process *swept, uint64_t from,
                 uint64_t earliest)
{
    swept->from = from;
    uint64_t length = slot_length(clock, swept);
    swept->due = earliest + (uint64_t)(drand48() * (double)length);
    swept->until = earliest + length;
    clock->due = MIN(clock->due, swept->due);
}

static void begin(struct task_clock *clock, struct swept_process *swept, uint64_t time)
{
    swept->found_at = swept->ledger.counted_until = time;
    plan(clock, swept, time, time);
}

void task_clock_on_found(struct task_clock *clock, struct process *process, uint64_t since)
{
    if (!clock)
        return;
    struct swept_process *swept = xcalloc(1, sizeof(*swept));
    *swept = (struct swept_process){.process = process, .sweeper = task_sweeper_create()};
    map_put_pointer(&clock->processes, process_info(process)->pid, swept);
    set_cost(clock, swept, false, FIRST_COST);
    if (clock->start)
        begin(clock, swept, MAX(since, clock->start));
}

/* A loop has had at least one task, though no sweep came to tell how many. */
static void close_account(struct task_clock *clock, struct swept_process *swept, uint64_t time)
{
    if (swept->is_busy && !swept->swept_at && time > swept->from)
        recorder_lose(clock->recorder, LOSS_UNSEEN, time - swept->from);
    task_ledger_count(&swept->ledger, clock->recorder, time);
}

void task_clock_on_lost(struct task_clock *clock, const struct process *process, uint64_t time)
{
    pid_t pid = process_info(process)->pid;
    struct swept_process *swept = clock ? map_get_pointer(&clock->processes, pid) : NULL;
    if (!swept)
        return;
    if (clock->start)
        close_account(clock, swept, MAX(time, swept->found_at));
    set_cost(clock, swept, false, 0);
    map_remove(&clock->processes, pid);
    destroy_process(swept);
}

void task_clock_start(struct task_clock *clock, uint64_t now, struct interlude interlude)
{
    clock->start = now;
    clock->interlude = interlude;
    for (size_t i = 0; i < map_length(&clock->processes); i++)
        begin(clock, map_pointer_at(&clock->processes, i), now);
}

uint64_t task_clock_due(const struct task_clock *clock)
{
    return clock->due;
}

static void visit(void *context, const struct py_task *task, const struct snapshot *snapshot)
{
    struct sweep_visit *sweep = context;
    struct task_clock *clock = sweep->clock;
    task_tally_add(&sweep->tally, task, snapshot);
    if (++sweep->tasks % TASKS_PER_CLOCK_READ || clock_now() < clock->interlude_due)
        return;
    if (clock->interlude.run)
        clock->interlude.run(clock->interlude.context);
    clock->interlude_due = clock_now() + INTERLUDE_INTERVAL;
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
static uint64_t take_sweep(struct swept_process *swept, struct sweep_visit *sweep)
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
static void lose_delay(struct task_clock *clock, struct swept_process *swept, uint64_t now)
{
    if (now < swept->until + STRETCH_MOST)
        return;
    uint64_t from = MAX(swept->until, swept->ledger.counted_until);
    task_ledger_count(&swept->ledger, clock->recorder, from);
    recorder_lose(clock->recorder, LOSS_FELL_BEHIND,
                  task_ledger_tasks(&swept->ledger) * (now - from));
    swept->ledger.counted_until = now;
}

static void sweep_process(struct task_clock *clock, struct swept_process *swept)
{
    struct recorder *recorder = clock->recorder;
    uint64_t now = swept->swept_at = clock_now(), cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    struct sweep_visit sweep = {clock, .tally = {recorder, swept->process}};
    uint64_t reported = take_sweep(swept, &sweep);
    task_ledger_count(&swept->ledger, recorder, swept->from);
    task_ledger_replace(&swept->ledger, recorder, sweep.tally.groups);
    lose_delay(clock, swept, now);
    bool is_busy = swept->is_busy || sweep.tasks || array_length(sweep.tally.groups);
    task_tally_deinit(&sweep.tally);
    recorder->sweeps += is_busy;
    uint64_t cost = MAX(reported, clock_read(CLOCK_PROCESS_CPUTIME_ID) - cpu_time) + TURN_COST;
    set_cost(clock, swept, is_busy, (swept->cost + (double)cost) / 2);
    uint64_t from = MAX(swept->until, now);
    plan(clock, swept, from, from);
}

/* A thread has been seen in a loop, so the process need not wait for its next quiet sweep. */
static void heed_sightings(struct task_clock *clock)
{
    array_each(sighting, clock->recorder->loop_sightings) {
        struct swept_process *swept = map_get_pointer(&clock->processes, sighting->pid);
        if (!swept || swept->is_busy)
            continue;
        uint64_t period = clock->recorder->period;
        uint64_t from = MAX(MAX(swept->found_at, swept->swept_at), sighting->time - period / 2);
        set_cost(clock, swept, true, FIRST_COST);
        swept->swept_at = 0;
        plan(clock, swept, from, MAX(from, clock_now()));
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
        struct swept_process *swept = map_pointer_at(&clock->processes, i);
        if (swept->due <= now)
            sweep_process(clock, swept);
        clock->due = MIN(clock->due, swept->due);
    }
}

void task_clock_settle(struct task_clock *clock, uint64_t now, bool for_good)
{
    heed_sightings(clock);
    for (size_t i = 0; i < map_length(&clock->processes); i++) {
        struct swept_process *swept = map_pointer_at(&clock->processes, i);
        if (for_good && swept->is_busy && (!swept->swept_at || now > swept->from + STRETCH_MOST)) {
            swept->until = now;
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
        struct swept_process *swept = map_pointer_at(&clock->processes, i);
        task_ledger_move(&swept->ledger, clock->recorder, copier);
    }
}
