#include "sampler/timesheet.h"

#include <math.h>

#define BRIEF_PERIODS 4
#define YOUNG_TICKS 2
/* As far as ticks can be ahead of the clock, they may be behind it when a thread ends. */
#define LAG_PERIODS 3
#define DEVIATIONS 4
/* The waits between two proxies hardly ever come to more than this many proxies' weight. */
#define UNLUCKY_RUN 16

void timesheet_deinit(struct timesheet *sheet)
{
    wait_batch_deinit(&sheet->batch);
}

void time_office_deinit(struct time_office *office)
{
    wait_pools_deinit(&office->pools);
}

static bool is_after_hours(const struct timesheet *sheet, uint64_t time)
{
    return sheet->office->closing_time && time > sheet->office->closing_time;
}

static void count(struct timesheet *sheet, const struct observation *seen, uint64_t time,
                  uint64_t ticks)
{
    wait_batch_add(&sheet->batch, sheet->office->recorder,
                   &(struct held_sample){*seen, .time = time, .ticks = ticks});
}

/* Nothing is lost of a thread that is not wanted, or of the sleep of one that runs no Python. */
static void write_off(struct timesheet *sheet, enum activity activity, enum loss_cause cause,
                      uint64_t length)
{
    struct recorder *recorder = sheet->office->recorder;
    const struct observation *last = &sheet->last_seen;
    if (last->outcome == OUTCOME_IGNORED && last->omission == OMITTED_THREAD)
        recorder->shortfall.left_out[OMITTED_THREAD] += length;
    else if (last->outcome != OUTCOME_IGNORED || last->omission || activity != ACTIVITY_ASLEEP)
        recorder_lose(recorder, cause, length);
}

/* Threads that end before a tick finds them are made up for by those that one does. */
static int64_t take_unticked(struct timesheet *sheet)
{
    struct time_office *office = sheet->office;
    int64_t period = (int64_t)office->recorder->period;
    if (sheet->ticks > YOUNG_TICKS)
        return 0;
    int64_t share = MAX(office->unticked / 2 / period, -1) * period;
    share = MIN(share, period);
    office->unticked -= share;
    return share;
}

/* The nudge is by the drift before this tick. That since then depends on where the tick fell, and
 * would favour the code that a thread runs after a wait. */
void timesheet_on_tick(struct timesheet *sheet, const struct observation *seen,
                       const struct snapshot *tick)
{
    struct recorder *recorder = sheet->office->recorder;
    int64_t weight = tick->weight;
    sheet->ticks++;
    sheet->last_seen = sheet->last_tick = *seen;
    int64_t extra = take_unticked(sheet);
    uint64_t ticks =
        recorder_ticks_in(recorder, MIN(weight + sheet->drift / 2, 3 * weight) + extra);
    count(sheet, seen, tick->time - ticks * recorder->period, ticks);
    wait_batch_release_if_due(&sheet->batch, recorder, tick->time);
    sheet->counted[ACTIVITY_RUNNING] += ticks * recorder->period - extra;
    if (!tick->run_time)
        return;
    /* On average, a tick is ahead of the clock by half its weight. */
    sheet->drift = (int64_t)(tick->run_time - sheet->counted[ACTIVITY_RUNNING]) + weight / 2;
    if (sheet->drift > MAX(recorder_oldest_debt(recorder), 16 * weight)) {
        write_off(sheet, ACTIVITY_RUNNING, LOSS_NO_TICK, sheet->drift);
        sheet->counted[ACTIVITY_RUNNING] += sheet->drift;
        sheet->drift = 0;
    }
}

void timesheet_know_wait(struct timesheet *sheet, const struct known_wait *wait)
{
    if (is_after_hours(sheet, wait->start))
        return;
    uint64_t counted_until = wait->start == sheet->wait.start ? sheet->wait.counted_until : 0;
    sheet->wait = *wait;
    sheet->wait.counted_until = MAX(counted_until, wait->start);
    sheet->last_seen = wait->seen;
}

void timesheet_extend_wait(struct timesheet *sheet, uint64_t time)
{
    struct known_wait *wait = &sheet->wait;
    if (time <= wait->counted_until || !recorder_can_count(sheet->office->recorder, &wait->seen))
        return;
    struct recorder *recorder = sheet->office->recorder;
    uint64_t length = time - wait->counted_until;
    bool is_brief = sheet->born && time < sheet->born + BRIEF_PERIODS * recorder->period;
    struct tick_scale *scale = is_brief ? &sheet->office->brief : &sheet->scale;
    count(sheet, &wait->seen, wait->counted_until,
          tick_scale_advance(scale, length, recorder->period));
    sheet->counted[wait->activity] += length;
    wait->counted_until = time;
    if (time - wait->start > sheet->longest_wait || !recorder_can_count(recorder, &sheet->haunt)) {
        sheet->haunt = wait->seen;
        sheet->longest_wait = time - wait->start;
    }
}

/* Takes up to `most` out of `missed`. */
static void owe(struct timesheet *sheet, unsigned stratum, uint64_t most, uint64_t *missed)
{
    uint64_t part = MIN(most, *missed);
    wait_batch_miss(&sheet->batch, stratum, part);
    *missed -= part;
}

/* Of the waits that ended unknown, given the clock's sums. `last` is the length of one that is not
 * in `untold`, or 0. More at once than chance can explain means that records were dropped. */
static void note_missed(struct timesheet *sheet, enum activity activity, uint64_t spent,
                        const struct untold_waits *untold, uint64_t last)
{
    uint64_t missed = spent - MIN(spent, sheet->counted[activity]);
    if (!missed)
        return;
    uint64_t by_chance = (uint64_t)recorder_oldest_debt(sheet->office->recorder) +
                         UNLUCKY_RUN * sheet->batch.heaviest;
    struct untold_waits before = sheet->untold[activity];
    sheet->untold[activity] = *untold;
    sheet->counted[activity] += missed;
    if (missed > by_chance) {
        write_off(sheet, activity, LOSS_FELL_BEHIND, missed);
        return;
    }
    owe(sheet, stratum_of(activity, length_class(last)), last, &missed);
    for (unsigned i = 0; i < SUMMED_CLASSES; i++)
        owe(sheet, stratum_of(activity, i), untold->by_class[i] - before.by_class[i], &missed);
    owe(sheet, stratum_of(activity, SUMMED_CLASSES), missed, &missed);
}

/* The thread has not run, so its stack is still known. What a round has counted past `time` stays
 * where it went. */
static void go_on_waiting(struct timesheet *sheet, enum activity next, uint64_t time)
{
    struct known_wait *wait = &sheet->wait;
    uint64_t ahead = wait->counted_until - MIN(wait->counted_until, time);
    sheet->counted[wait->activity] -= ahead;
    sheet->counted[next] += ahead;
    wait->seen = recorder_change_wait(sheet->office->recorder, wait->seen, next, RUNNABLE_NAME);
    wait->activity = next;
    wait->start = time;
}

void timesheet_end_wait(struct timesheet *sheet, const struct wait_event *ended)
{
    struct known_wait *wait = &sheet->wait;
    struct recorder *recorder = sheet->office->recorder;
    enum activity activity = ended->activity % ACTIVITY_COUNT;
    uint64_t end = ended->event.time, length = ended->event.value;
    if (is_after_hours(sheet, end)) {
        if (wait->start == end - length)
            timesheet_extend_wait(sheet, sheet->office->closing_time);
        return;
    }
    bool is_known = wait->start == end - length && recorder_can_count(recorder, &wait->seen);
    struct held_sample known = {wait->seen, stratum_of(activity, length_class(length)), wait->start,
                                .weight = length * wait->stands_for};
    if (is_known) {
        timesheet_extend_wait(sheet, end);
        wait_batch_add_known(&sheet->batch, recorder, &known);
    }
    wait->start = 0;
    if (is_known && activity_is_queued(ended->next))
        go_on_waiting(sheet, ended->next, end);
    note_missed(sheet, activity, ended->spent, &ended->untold, is_known ? 0 : length);
    if (is_known && activity_is_queued(activity))
        wait_batch_offer(&sheet->batch, recorder, &known);
    wait_batch_release_if_due(&sheet->batch, recorder, end);
}

void timesheet_catch_up(struct timesheet *sheet, const struct thread_clock *clock)
{
    const struct known_wait *wait = &sheet->wait;
    for (int activity = ACTIVITY_RUNNABLE; activity < ACTIVITY_COUNT; activity++) {
        bool is_going_on = timesheet_knows_wait(sheet, clock) && activity == clock->activity;
        uint64_t so_far = is_going_on ? wait->counted_until - wait->start : 0;
        note_missed(sheet, activity, clock->spent[activity] + so_far, &clock->untold[activity], 0);
    }
}

static void close_batch(struct timesheet *sheet, uint64_t time)
{
    struct time_office *office = sheet->office;
    struct recorder *recorder = office->recorder;
    if (wait_batch_is_unused(&sheet->batch))
        return;
    bool is_brief = sheet->born && time < sheet->born + (uint64_t)recorder_oldest_debt(recorder);
    if (is_brief || sheet->haunt.outcome == OUTCOME_KEPT) {
        wait_pools_join(&office->pools, recorder, &sheet->batch, is_brief ? NULL : &sheet->haunt,
                        time);
        return;
    }
    wait_batch_flush(&sheet->batch, recorder, time);
    for (int activity = ACTIVITY_RUNNABLE; activity < ACTIVITY_COUNT; activity++)
        write_off(sheet, activity, LOSS_UNSEEN, wait_batch_missed(&sheet->batch, activity));
}

/* The clock may have gone on past `time`. That is taken evenly from what has not been counted. */
static struct thread_clock clock_at(const struct timesheet *sheet, struct thread_clock clock,
                                    uint64_t time)
{
    if (clock.since)
        clock.spent[clock.activity] += time - MIN(time, clock.since);
    uint64_t total = 0, uncounted[ACTIVITY_COUNT], all_uncounted = 0;
    for (int i = 0; i < ACTIVITY_COUNT; i++) {
        uncounted[i] = clock.spent[i] - MIN(clock.spent[i], sheet->counted[i]);
        all_uncounted += uncounted[i];
        total += clock.spent[i];
    }
    uint64_t over = total - MIN(total, time - MIN(time, sheet->began));
    double part = MIN((double)over / (double)MAX(all_uncounted, 1), 1);
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        clock.spent[i] -= (uint64_t)((double)uncounted[i] * part);
    return clock;
}

/* No later tick will be nudged, so the last one is. What it leaves averages 0 over all threads. */
static void close_running(struct timesheet *sheet, uint64_t spent, uint64_t time)
{
    struct time_office *office = sheet->office;
    struct recorder *recorder = office->recorder;
    int64_t unticked = (int64_t)(spent - sheet->counted[ACTIVITY_RUNNING]);
    if (unticked > recorder_oldest_debt(recorder)) {
        write_off(sheet, ACTIVITY_RUNNING, LOSS_NO_TICK, unticked);
        return;
    }
    if (sheet->ticks > YOUNG_TICKS && recorder_can_count(recorder, &sheet->last_tick)) {
        int64_t lag_most = LAG_PERIODS * (int64_t)MAX(recorder->period, MILLISECOND);
        uint64_t ticks = recorder_ticks_in(recorder, unticked - lag_most);
        count(sheet, &sheet->last_tick, time - ticks * recorder->period, ticks);
        unticked -= (int64_t)(ticks * recorder->period);
    }
    office->unticked += spent ? unticked : 0;
    office->ended += spent > 0;
}

void timesheet_close(struct timesheet *sheet, const struct thread_clock *clock, uint64_t time)
{
    struct time_office *office = sheet->office;
    time = is_after_hours(sheet, time) ? office->closing_time : time;
    uint64_t unknown = 0;
    if (timesheet_knows_wait(sheet, clock))
        timesheet_extend_wait(sheet, time);
    else if (clock->since)
        unknown = time - MIN(time, clock->since);
    struct thread_clock last = clock_at(sheet, *clock, time);
    for (int activity = ACTIVITY_RUNNABLE; activity < ACTIVITY_COUNT; activity++)
        note_missed(sheet, activity, last.spent[activity], &last.untold[activity],
                    activity == last.activity ? unknown : 0);
    close_running(sheet, last.spent[ACTIVITY_RUNNING], time);
    close_batch(sheet, time);
}

void time_office_close(struct time_office *office, uint64_t now)
{
    wait_pools_close(&office->pools, office->recorder, now);
    double by_chance = DEVIATIONS * sqrt((double)office->ended) * (double)office->recorder->period;
    if ((double)office->unticked > by_chance)
        recorder_lose(office->recorder, LOSS_NO_TICK, office->unticked);
}
