/* The cause and the stack of a stall, from made-up sightings. */
#include "sampler/stall_account.h"

#include "support/made_profile.h"
#include "support/test.h"

static struct profile *tables;
static struct stall_account account;

static void set_up(void)
{
    tables = made_profile();
    account = (struct stall_account){MADE_START, .end = MADE_START + SECOND};
}

TestSuite(stall_account, .init = set_up);

static struct stall_place place(const char *names, enum activity activity)
{
    return (struct stall_place){made_stack(tables, names), .activity = activity,
                                .is_in_gc = strstr(names, "[gc]")};
}

static void see(const char *names, enum activity activity, uint64_t milliseconds)
{
    stall_account_add(&account, place(names, activity), MADE_START + milliseconds * MILLISECOND);
}

static void assert_finding(enum stall_cause cause, const char *names)
{
    struct stall_finding finding = stall_account_judge(&account, tables);
    cr_assert(finding.is_borne_out);
    cr_assert_eq(finding.cause, cause);
    cr_assert_eq(finding.place.stack, made_stack(tables, names));
}

Test(stall_account, places_weigh_by_time_and_not_by_count)
{
    for (int i = 0; i < 30; i++)
        see("main:1 parse:2", ACTIVITY_RUNNING, i);
    see("main:1 query:3", ACTIVITY_ASLEEP, 100);
    assert_finding(STALL_BLOCKING, "main:1 query:3");
}

Test(stall_account, the_first_place_stands_for_the_time_before_it)
{
    see("main:1 parse:2", ACTIVITY_RUNNING, 550);
    see("main:1 query:3", ACTIVITY_ASLEEP, 600);
    assert_finding(STALL_COMPUTING, "main:1 parse:2");
}

Test(stall_account, the_clock_of_the_thread_outweighs_sightings)
{
    see("main:1 query:3", ACTIVITY_ASLEEP, 0);
    see("main:1 parse:2", ACTIVITY_RUNNING, 900);
    account.spent[ACTIVITY_RUNNING] = 700 * MILLISECOND;
    account.spent[ACTIVITY_ASLEEP] = 300 * MILLISECOND;
    assert_finding(STALL_COMPUTING, "main:1 parse:2");
}

Test(stall_account, both_kinds_of_waiting_for_a_cpu_add_up)
{
    see("main:1 parse:2", ACTIVITY_RUNNING, 0);
    account.spent[ACTIVITY_RUNNING] = 400 * MILLISECOND;
    account.spent[ACTIVITY_RUNNABLE] = account.spent[ACTIVITY_THROTTLED] = 300 * MILLISECOND;
    assert_finding(STALL_STARVED, "main:1 parse:2");
}

Test(stall_account, a_collection_is_the_cause_only_if_it_took_most)
{
    see("main:1 parse:2", ACTIVITY_RUNNING, 0);
    see("main:1 parse:2 [gc]", ACTIVITY_RUNNING, 600);
    assert_finding(STALL_COMPUTING, "main:1 parse:2");
    account.end += SECOND;
    assert_finding(STALL_GC, "main:1 parse:2 [gc]");
}

Test(stall_account, a_family_of_stacks_outweighs_a_heavier_stranger)
{
    see("main:1 log:9", ACTIVITY_RUNNING, 0);
    see("main:2 parse:2 scan:4", ACTIVITY_RUNNING, 400);
    see("main:2 parse:2 build:5", ACTIVITY_RUNNING, 750);
    assert_finding(STALL_COMPUTING, "main:2 parse:2 scan:4");
}

Test(stall_account, a_heavy_place_outlasts_many_light_ones)
{
    see("main:1 query:3", ACTIVITY_ASLEEP, 0);
    for (int i = 0; i < 4 * STALL_PLACES_MOST; i++)
        see(textf("main:1 nap:%d", i + 1), ACTIVITY_ASLEEP, 900 + i);
    cr_assert_eq(account.count, STALL_PLACES_MOST);
    assert_finding(STALL_BLOCKING, "main:1 query:3");
}

Test(stall_account, a_sleep_that_nothing_showed_may_have_been_the_poll)
{
    see("main:1 parse:2", ACTIVITY_RUNNING, 0);
    account.spent[ACTIVITY_ASLEEP] = SECOND;
    cr_assert_not(stall_account_judge(&account, tables).is_borne_out);
    stall_account_add_wait(&account, place("main:1 query:3", ACTIVITY_ASLEEP), SECOND);
    assert_finding(STALL_BLOCKING, "main:1 query:3");
}

Test(stall_account, a_wait_for_the_gil_takes_any_stack)
{
    see("main:1 parse:2", ACTIVITY_RUNNING, 0);
    account.spent[ACTIVITY_GIL_WAIT] = SECOND;
    assert_finding(STALL_GIL, "main:1 parse:2");
}

Test(stall_account, an_edge_is_halved_unless_the_poll_is_near)
{
    cr_assert_eq(spell_edge_share(&(struct spell_edge){8, 2, false}, 10), 4);
    cr_assert_eq(spell_edge_share(&(struct spell_edge){8, 2, true}, 10), 8);
    cr_assert_eq(spell_edge_share(&(struct spell_edge){8, 1000, true}, 10), 4);
    cr_assert_eq(spell_edge_share(&(struct spell_edge){500, 2, false}, 10), 10);
}
