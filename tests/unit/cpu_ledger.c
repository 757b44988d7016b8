/* How polling shares a thread's CPU time out among looks that came unevenly. */
#include "sampler/cpu_ledger.h"

#include "base/array.h"
#include "support/test.h"

enum {
    FIRST = 1,
    SECOND_STACK,
    LATER,
    STACKS
};

static struct recorder recorder = {.period = MILLISECOND};
static struct cpu_ledger *ledger;
static struct ledger_account *account;
static uint64_t now, counts[STACKS];

static void add_sample(UNUSED void *context, const struct sample *sample)
{
    counts[sample->stack] += sample->count;
}

static void set_up(void)
{
    array_push(recorder.sinks, (struct sink){counts, .add_sample = add_sample});
    ledger = cpu_ledger_create(&recorder);
    account = cpu_ledger_open(ledger, 0);
}

static void tear_down(void)
{
    cpu_ledger_destroy(ledger);
    array_free(recorder.sinks);
}

TestSuite(cpu_ledger, .init = set_up, .fini = tear_down);

static void look(stack_id stack, int times, uint64_t gap)
{
    for (int i = 0; i < times; i++)
        cpu_ledger_sight(ledger, account, &(struct observation){OUTCOME_KEPT, .stack = stack},
                         now += gap, gap);
}

static void take_turns(int times)
{
    for (int i = 0; i < times; i++) {
        look(FIRST, 2, MILLISECOND);
        look(SECOND_STACK, 2, MILLISECOND);
    }
}

static void settle(uint64_t clock)
{
    cpu_ledger_advance(ledger, account, clock, false);
    cpu_ledger_settle(ledger, clock, now, true);
}

Test(cpu_ledger, a_late_look_shares_its_gap_with_its_neighbours_only)
{
    take_turns(50);
    look(FIRST, 1, 80 * MILLISECOND);
    take_turns(50);
    look(LATER, 200, MILLISECOND);
    settle(now);
    assert_between(counts[FIRST], 230, 250);
    assert_between(counts[SECOND_STACK], 230, 250);
    assert_between(counts[LATER], 199, 201);
}

Test(cpu_ledger, looks_at_a_thread_whose_cpu_was_taken_away_count_for_nothing)
{
    take_turns(100);
    uint64_t since = now;
    look(FIRST, 80, MILLISECOND);
    cpu_ledger_deduct(ledger, account, since, 80 * MILLISECOND);
    settle(since);
    assert_between(counts[FIRST], 195, 205);
    assert_between(counts[SECOND_STACK], 195, 205);
}

Test(cpu_ledger, a_late_look_at_a_brief_thread_does_not_get_the_time_of_unseen_ones)
{
    take_turns(50);
    cpu_ledger_advance(ledger, account, now, false);
    account = cpu_ledger_open(ledger, 0);
    look(LATER, 1, 80 * MILLISECOND);
    ledger_account_close(account);
    cpu_ledger_settle(ledger, now, now, true);
    assert_between(counts[LATER], 1, 9);
    assert_between(counts[FIRST], 99, 101);
}
