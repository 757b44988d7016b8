/* Seeded lives of threads, told to their timesheets as BPF would. */
#include "sampler/timesheet.h"

#include "base/array.h"
#include "support/test.h"

#define PERIOD (5 * MILLISECOND)
#define BEGINNING (10 * SECOND)
#define THREADS 4
#define SEEDS 300
/* Known waits and proxies are each rounded. Ticks can be ahead of the clock by 2.5 and a rounding.
 */
#define ROUNDING 5

enum {
    QUICK = 1,
    SLOW,
    BUSY,
    STACKS
};

struct life {
    struct timesheet sheet;
    struct thread_clock clock;
    origin_id origin;
    uint64_t now;
};

static struct recorder recorder;
static struct time_office office;
static struct life lives[THREADS];
static uint64_t by_thread[THREADS], by_stack[STACKS];

static void add_sample(UNUSED void *context, const struct sample *sample)
{
    by_thread[sample->origin] += sample->count;
    by_stack[sample->stack] += sample->count;
}

static void begin(long seed)
{
    srand48(seed);
    recorder = (struct recorder){.period = PERIOD};
    array_push(recorder.sinks, (struct sink){by_thread, .add_sample = add_sample});
    office = (struct time_office){.recorder = &recorder};
    for (int i = 0; i < THREADS; i++) {
        lives[i] =
            (struct life){.sheet = {&office, .began = BEGINNING}, .origin = i, .now = BEGINNING};
        by_thread[i] = 0;
    }
}

static void end(void)
{
    for (struct life *life = lives; life < lives + THREADS; life++) {
        life->clock.since = life->now;
        timesheet_close(&life->sheet, &life->clock, life->now);
        timesheet_deinit(&life->sheet);
    }
    time_office_close(&office, lives->now);
    time_office_deinit(&office);
    array_free(recorder.sinks);
}

static struct observation seen_at(const struct life *life, stack_id stack)
{
    return (struct observation){OUTCOME_KEPT, .stack = stack, .origin = life->origin};
}

static void run(struct life *life, uint64_t length)
{
    __u64 *spent = &life->clock.spent[ACTIVITY_RUNNING];
    struct observation seen = seen_at(life, BUSY);
    for (uint64_t at = lrand48() % PERIOD; at < length; at += PERIOD)
        timesheet_on_tick(
            &life->sheet, &seen,
            &(struct snapshot){.time = life->now + at, .weight = PERIOD, .run_time = *spent + at});
    *spent += length;
    life->now += length;
}

static void wait_in(struct life *life, stack_id stack, enum activity activity, uint64_t length,
                    uint32_t stride)
{
    bool is_copied = lrand48() % stride == 0;
    if (is_copied)
        timesheet_know_wait(&life->sheet,
                            &(struct known_wait){seen_at(life, stack), activity, life->now,
                                                 .stands_for = stride - 1});
    life->now += length;
    life->clock.spent[activity] += length;
    struct untold_waits *untold = &life->clock.untold[activity];
    if (is_copied || length >= PERIOD / 4)
        timesheet_end_wait(&life->sheet, &(struct wait_event){{.time = life->now, .value = length},
                                                              life->clock.spent[activity],
                                                              activity,
                                                              ACTIVITY_RUNNING,
                                                              *untold});
    else
        untold->by_class[length_class(length)] += length;
}

/* Ends the thread, and starts another like it. */
static void start_over(struct life *life)
{
    life->clock.since = life->now;
    timesheet_close(&life->sheet, &life->clock, life->now);
    timesheet_deinit(&life->sheet);
    *life = (struct life){{&office, .began = life->now, .born = life->now}, .now = life->now};
}

static void assert_within_its_clock(const struct life *life, long seed)
{
    if (by_thread[life->origin] > (life->now - BEGINNING) / PERIOD + ROUNDING)
        cr_assert_fail("seed %ld: %lu ticks in %lu periods", seed, by_thread[life->origin],
                       (life->now - BEGINNING) / PERIOD);
}

/* Spells in which every wait is copied, and others in which few are. */
static void live_at_random(struct life *life, uint64_t until, long seed)
{
    uint32_t stride = 1;
    while (life->now < until) {
        if (lrand48() % 16 == 0)
            stride = lrand48() % 2 ? 1 : 1 + lrand48() % 32;
        run(life, lrand48() % PERIOD);
        wait_in(life, SLOW, ACTIVITY_RUNNABLE + lrand48() % 3,
                (10 * MICROSECOND) << (lrand48() % 12), stride);
        if (seed % 2 && lrand48() % 64 == 0)
            wait_batch_flush(&life->sheet.batch, &recorder, life->now);
        assert_within_its_clock(life, seed);
    }
}

Test(timesheet, no_thread_gets_more_than_its_clock_shows_and_the_rest_is_lost)
{
    uint64_t all_due = 0, all_lost = 0;
    for (long seed = 0; seed < SEEDS; seed++) {
        begin(seed);
        uint64_t until = BEGINNING + SECOND + lrand48() % (4 * SECOND), due = 0;
        for (struct life *life = lives; life < lives + THREADS; life++)
            live_at_random(life, until, seed);
        end();
        for (struct life *life = lives; life < lives + THREADS; life++) {
            assert_within_its_clock(life, seed);
            due += (life->now - BEGINNING) / PERIOD;
        }
        recorder.shortfall.period = PERIOD;
        uint64_t lost = shortfall_losses(&recorder.shortfall).overrun;
        assert_between(recorder.kept + lost, due - THREADS * ROUNDING, due + THREADS * ROUNDING);
        all_due += due;
        all_lost += lost;
    }
    assert_between(all_lost, 1, 0.05 * (double)all_due);
}

Test(timesheet, threads_that_look_alike_stand_for_each_other)
{
    begin(1);
    for (struct life *life = lives; life < lives + THREADS; life++) {
        life->origin = 0;
        wait_in(life, SLOW, ACTIVITY_ASLEEP, 100 * PERIOD, 1);
        wait_in(life, QUICK, ACTIVITY_ASLEEP, 4 * PERIOD, INT32_MAX);
    }
    while (!array_length(lives->sheet.batch.held))
        wait_in(lives, QUICK, ACTIVITY_ASLEEP, MICROSECOND, 2);
    end();
    assert_between(by_stack[QUICK], 4 * THREADS - 1, 4 * THREADS + 1);
}

Test(timesheet, a_busy_thread_gets_its_time_without_a_proxy_or_a_last_tick)
{
    begin(1);
    run(lives, 90 * PERIOD);
    wait_in(lives, BUSY, ACTIVITY_RUNNABLE, 10 * PERIOD, INT32_MAX);
    run(lives, 90 * PERIOD);
    wait_in(lives, BUSY, ACTIVITY_RUNNABLE, MICROSECOND, 1);
    lives->clock.spent[ACTIVITY_RUNNING] += 10 * PERIOD;
    lives->now += 10 * PERIOD;
    end();
    assert_between(by_stack[BUSY], 200 - ROUNDING, 200);
}

Test(timesheet, waits_during_the_last_drain_are_not_counted)
{
    begin(1);
    office.closing_time = BEGINNING + 200 * PERIOD;
    while (lives->now < office.closing_time + 16 * PERIOD)
        wait_in(lives, SLOW, ACTIVITY_ASLEEP, 3 * MILLISECOND, 2);
    end();
    assert_between(by_thread[0], 198, 202);
}

/* There are about four proxies between two flushes. Scaled alone, they would triple its 4000. */
Test(timesheet, frequent_flushes_do_not_favour_a_short_wait)
{
    begin(1);
    for (int i = 1; i <= 100000; i++) {
        wait_in(lives, QUICK, ACTIVITY_ASLEEP, 200 * MICROSECOND, 8);
        wait_in(lives, SLOW, ACTIVITY_ASLEEP, 4 * MILLISECOND, 8);
        if (i % 16 == 0)
            wait_batch_flush(&lives->sheet.batch, &recorder, lives->now);
    }
    end();
    assert_between(by_stack[QUICK], 3880, 4120);
}

/* Threads that look alike take a wait of `slow` after every nine of a twentieth of that. */
static void assert_fair_to_rare_waits(uint64_t slow, int rounds)
{
    enum {
        ALL_ROUNDS = 60000
    };
    begin(1);
    by_stack[QUICK] = by_stack[SLOW] = 0;
    for (int round = 1; round <= ALL_ROUNDS; round++) {
        for (int i = 0; i < 9; i++)
            wait_in(lives, QUICK, ACTIVITY_ASLEEP, slow / 20, 8);
        wait_in(lives, SLOW, ACTIVITY_ASLEEP, slow, 8);
        if (round % rounds == 0)
            start_over(lives);
    }
    end();
    double due = (double)(ALL_ROUNDS * slow) / PERIOD;
    assert_between(by_stack[SLOW], 0.98 * due, 1.02 * due);
    assert_between(by_stack[QUICK], 0.98 * 0.45 * due, 1.02 * 0.45 * due);
    cr_assert_eq(recorder.shortfall.lost[LOSS_UNSEEN], 0);
}

Test(timesheet, a_thread_is_pooled_with_its_like_though_its_longest_wait_was_missed)
{
    begin(1);
    for (int thread = 0; thread < 1000; thread++) {
        for (int i = 0; i < 100; i++)
            wait_in(lives, QUICK, ACTIVITY_ASLEEP, MILLISECOND, 4);
        wait_in(lives, SLOW, ACTIVITY_ASLEEP, 6 * PERIOD, 4);
        start_over(lives);
    }
    end();
    assert_between(by_stack[SLOW], 5880, 6120);
}

/* The end of the shorter `slow` is not reported. */
Test(timesheet, a_rare_long_wait_keeps_its_time_however_long_threads_live)
{
    for (int rounds = 2; rounds <= 1250; rounds *= 5) {
        assert_fair_to_rare_waits(MILLISECOND, rounds);
        assert_fair_to_rare_waits(4 * MILLISECOND, rounds);
    }
}
