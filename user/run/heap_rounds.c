#include "run/heap_rounds.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "heap/growth.h"
#include "profile/names.h"
#include "run/session.h"

/* Looks between the first and the last tell a leak from temporaries. There are as many as take a
 * third of a CPU, or a whole one if they would be too few. */
#define MOST_INTERVALS 8
#define TIME_PER_LOOK 3
#define MOST_DELAY_DIVISOR 4
#define TICK (100 * MILLISECOND)
#define MISSING "so objects are missing, and count as other parts of RSS"

struct heap_rounds {
    const struct heap_config *config;
    struct heap_tally *tally;
    struct error **problems;
};

/* Static, since a signal handler and a worker that was abandoned use them. */
static atomic_bool is_interrupted;
static _Atomic pid_t walked_pid;
static _Atomic uint64_t progress_due;

static void on_signal(UNUSED int number)
{
    is_interrupted = true;
}

static void handle_ending_signals(void (*handler)(int))
{
    sigset_t signals = ending_signals();
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&signals, number))
            sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART},
                      NULL);
}

static bool show_progress(UNUSED void *context, struct census_sum counted)
{
    uint64_t now = clock_now();
    if (now >= progress_due) {
        progress_due = now + TICK;
        log_progress("process %d: %s objects, %s", walked_pid, spell_count(counted.count).text,
                     spell_bytes(counted.bytes).text);
    }
    return !is_interrupted;
}

static void note_problem(struct heap_rounds *rounds, const struct error *problem)
{
    array_each(known, *rounds->problems)
        if (text_equal(known->cause, problem->cause))
            return;
    array_push(*rounds->problems, *problem);
}

/* A worker that exits is no fault, and one that was seen before is missed by has_targets. */
static void look_at(struct heap_rounds *rounds, const struct heap_source *source)
{
    struct heap_process *known = heap_tally_find(rounds->tally, source->pid, source->birth);
    bool is_first_round = rounds->tally->round_start == rounds->tally->start;
    if (!known && !source->parent && !is_first_round)
        return;
    AUTO(heap_look_deinit) struct heap_look look = {0};
    struct error err;
    walked_pid = source->pid;
    if (!heap_look_take(&look, source, show_progress, &err)) {
        if (err.code != ESRCH || !(known || source->parent))
            note_problem(rounds, &err);
    } else if (known && known->image != look.image && !look.census.is_cut) {
        known->has_gone = true;
    } else if (!look.census.is_cut ||
               (look.census.total.count && (!source->parent || is_interrupted))) {
        heap_tally_add(rounds->tally, source, &look);
    }
}

static bool has_targets(struct heap_tally *tally)
{
    bool has_some = false;
    array_each(process, tally->processes) {
        process->has_gone |= !heap_source_is_alive(process->pid, process->birth);
        has_some |= !process->has_gone;
    }
    return has_some;
}

/* A process that runs on, but was not found, has turned to another program or cannot be read. */
static void miss_absent(struct heap_rounds *rounds, const struct heap_source *sources,
                        const struct error *problems)
{
    has_targets(rounds->tally);
    array_each(process, rounds->tally->processes) {
        bool is_found = process->has_gone;
        array_each(source, sources)
            is_found |= source->pid == process->pid;
        array_each(problem, problems) {
            if (!is_found && problem->code == ETIMEDOUT) {
                note_problem(rounds, problem);
                is_found = true;
            }
        }
        process->has_gone |= !is_found;
    }
}

static bool take_round(struct heap_rounds *rounds, struct error *err)
{
    const struct heap_config *config = rounds->config;
    AUTO_ARRAY struct error *later_problems = NULL;
    bool is_first = !rounds->tally->processes;
    struct error **problems = is_first ? rounds->problems : &later_problems;
    heap_tally_begin_round(rounds->tally, clock_now());
    AUTO(heap_sources_free)
    struct heap_source *sources =
        config->core
            ? heap_sources_of_core(config->core, &config->targets->python_version, problems, err)
            : heap_sources_find(config->targets, problems, err);
    if (!is_first)
        miss_absent(rounds, sources, later_problems);
    array_each(source, sources)
        if (!is_interrupted || !rounds->tally->processes)
            look_at(rounds, source);
    if (sources && !rounds->tally->processes && *rounds->problems)
        *err = array_last(*rounds->problems);
    else if (sources && !rounds->tally->processes)
        error_set(err, "%s before anything was counted",
                  is_interrupted ? "Ctrl-C came" : "the target ended");
    return rounds->tally->processes;
}

/* False when the targets have gone. Ctrl-C ends it early. */
static bool wait_until(struct heap_rounds *rounds, uint64_t due, uint64_t end)
{
    for (uint64_t now; has_targets(rounds->tally); clock_sleep(MIN(due - now, TICK))) {
        now = clock_now();
        if (now >= due || is_interrupted)
            return true;
        log_progress("%.0f s to the last look", (double)(end - now) / SECOND);
    }
    return false;
}

/* What we have used so far is the cost of one round. */
static uint64_t plan_intervals(uint64_t duration)
{
    uint64_t room = duration / MAX(clock_read(CLOCK_PROCESS_CPUTIME_ID), 1);
    return MAX(MIN(room / TIME_PER_LOOK, MOST_INTERVALS), MAX(MIN(room, TELLING_INTERVALS), 1));
}

/* When the next look is due, and whether it is the last. On a loaded host the looks fall behind.
 * Some are then dropped, and those that a trend needs may put off the last by a part of -d. */
static uint64_t plan_look(const struct heap_rounds *rounds, uint64_t planned, uint64_t taken,
                          bool *is_last)
{
    const struct heap_tally *tally = rounds->tally;
    uint64_t duration = rounds->config->duration, end = tally->start + duration;
    uint64_t now = clock_now(), step = duration / planned, cost = now - tally->round_start;
    uint64_t due = MAX(tally->round_start + step, now);
    bool is_needed = taken + 1 < MIN(planned, TELLING_INTERVALS);
    *is_last = is_needed ? due + cost > end + duration / MOST_DELAY_DIVISOR
                         : due + MAX(step / 2, cost) > end;
    return *is_last ? end : due;
}

static void follow_growth(struct heap_rounds *rounds)
{
    struct heap_tally *tally = rounds->tally;
    uint64_t duration = rounds->config->duration, end = tally->start + duration;
    uint64_t planned = plan_intervals(duration);
    log_info("took the first look; the last follows after %s, or at Ctrl-C",
             spell_seconds(duration).text);
    bool is_last = false;
    for (uint64_t taken = 0; !is_last && !tally->cut_short; taken++) {
        uint64_t due = plan_look(rounds, planned, taken, &is_last);
        if (!wait_until(rounds, due, end))
            return;
        if (atomic_exchange(&is_interrupted, false))
            tally->cut_short = "Ctrl-C ended the wait early";
        take_round(rounds, &(struct error){0});
        log_detail("took a look after %s", spell_seconds(tally->round_start - tally->start).text);
        if (is_interrupted)
            tally->cut_short = "Ctrl-C ended a look, so the figures are those of the one before";
    }
}

static void explain_end(struct heap_rounds *rounds)
{
    struct heap_tally *tally = rounds->tally;
    bool is_cut = tally->processes->is_cut;
    if (!is_cut && (!tally->wants_growth || has_targets(tally)))
        return;
    tally->cut_short = is_cut ? "the target ended under the walk, " MISSING
                              : "the target ended early, so the figures are those of the last look";
    struct error problem;
    error_set(&problem, "process %d exited or called exec %s", tally->processes->pid,
              is_cut ? "while it was read" : "before the last look");
    note_problem(rounds, &problem);
}

bool heap_rounds_run(struct heap_tally *tally, const struct heap_config *config,
                     struct error **problems, struct error *err)
{
    struct heap_rounds rounds = {config, tally, problems};
    tally->wants_growth = config->duration;
    handle_ending_signals(on_signal);
    bool is_read = take_round(&rounds, err);
    if (is_read && is_interrupted) {
        tally->cut_short = "Ctrl-C ended the walk, " MISSING;
    } else if (is_read) {
        if (config->duration && !tally->processes->is_cut)
            follow_growth(&rounds);
        explain_end(&rounds);
    }
    handle_ending_signals(SIG_DFL);
    log_clear_progress();
    if (*problems && !tally->cut_short)
        tally->cut_short = "not everything could be read";
    heap_tally_finish(tally);
    return is_read;
}
