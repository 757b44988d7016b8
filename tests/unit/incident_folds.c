/* Groups of incidents, and how they are rationed, on a made-up clock. */
#include "analysis/incident_folds.h"

#include "analysis/costs.h"
#include "formats/incident_json.h"
#include "formats/incident_table.h"
#include "formats/incident_text.h"
#include "support/made_profile.h"
#include "support/test.h"

#define HOUR (3600 * SECOND)

static struct profile *tables;
static struct incident_folds folds;
static uint64_t now = MADE_START;

static void begin(void)
{
    tables = made_profile();
}

static void end(void)
{
    incident_folds_deinit(&folds);
}

TestSuite(incident_folds, .init = begin, .fini = end);

static struct incident made(enum incident_kind kind, const char *stack)
{
    struct incident incident = {kind, now, now, made_thread(tables, 11, "main"), NULL, {{0}}};
    array_push(incident.threads,
               (struct incident_thread){MADE_PID, 11, .stack = made_stack(tables, stack)});
    keep(stbds_header(incident.threads));
    now++;
    return incident;
}

static struct incident stall(const char *stack, uint64_t milliseconds, enum stall_cause cause)
{
    struct incident incident = made(INCIDENT_STALL, stack);
    incident.stall = (struct stall){milliseconds * MILLISECOND, .cause = cause};
    return incident;
}

static struct incident death(const char *stack)
{
    struct incident incident = made(INCIDENT_DEATH, stack);
    incident.death = (struct death){SIGKILL, .exit_code = NO_EXIT_CODE};
    return incident;
}

static enum telling add(struct incident incident)
{
    return incident_folds_add(&folds, tables, &incident, now, &(struct incident_group *){0});
}

static const char *table(void)
{
    struct text_buffer buffer;
    incident_table_write(&folds.groups, ALL_ROWS, (struct room){0}, text_buffer_open(&buffer));
    return keep(text_buffer_close(&buffer));
}

Test(incident_folds, a_line_parts_blocking_calls_but_not_a_computation)
{
    add(stall("main:1 work:2", 200, STALL_COMPUTING));
    add(stall("main:1 work:3", 300, STALL_COMPUTING));
    add(stall("main:1 work:4 n/read [io]", 150, STALL_BLOCKING));
    add(stall("main:1 work:5 n/read [io]", 100, STALL_BLOCKING));
    cr_assert_eq(array_length(folds.groups.groups), 3);
    assert_contains(table(), "      2    0.300s    0.500s  stall (computing)\n"
                             "                               work (app.py)\n"
                             "                               main (app.py:1)\n"
                             "      1    0.150s    0.150s  stall (blocking)\n"
                             "                               read (libc.so.6)\n"
                             "                               work (app.py:4)\n");
}

Test(incident_folds, a_storm_of_a_day_gives_a_line_a_minute_and_counts_the_rest)
{
    uint64_t told = 0, folded = 0, lines = 0, count = 0;
    for (uint64_t start = now; now < start + 24 * HOUR; now += 20 * SECOND, count++) {
        told += add(stall("main:1", 200, STALL_BLOCKING)) != TELL_NOTHING;
        struct fold fold = incident_folds_take(&folds, INCIDENT_STALL, now);
        folded += fold.count;
        lines += fold.count > 0;
    }
    assert_between(told, 1440, 1440 + 24 + 5);
    assert_between(lines, 700, 1440);
    cr_assert_eq(told + folded + incident_folds_take(&folds, INCIDENT_STALL, NEVER).count, count);
}

Test(incident_folds, a_storm_hides_no_other_stack_cause_kind_or_far_longer_stall)
{
    for (int i = 0; i < 100; i++)
        add(stall("main:1", 200, STALL_BLOCKING));
    cr_assert_eq(add(stall("main:1", 390, STALL_BLOCKING)), TELL_NOTHING);
    cr_assert_eq(add(stall("main:1", 900, STALL_BLOCKING)), TELL_BRIEFLY);
    cr_assert_eq(add(stall("main:2", 200, STALL_BLOCKING)), TELL_FULLY);
    for (int i = 0; i < 100; i++)
        add(stall(textf("f%d:1", i), 200, STALL_BLOCKING));
    cr_assert_eq(add(stall("late:1", 200, STALL_BLOCKING)), TELL_NOTHING);
    cr_assert_eq(add(stall("main:1", 200, STALL_GC)), TELL_FULLY);
    cr_assert_eq(add(death("main:1")), TELL_FULLY);
    now += 10 * SECOND;
    cr_assert_eq(add(stall("late:1", 200, STALL_BLOCKING)), TELL_FULLY);
}

Test(incident_folds, a_stall_that_was_ongoing_counts_once_and_its_end_is_told)
{
    struct incident slow = stall("main:1", 1000, STALL_BLOCKING);
    slow.stall.is_ongoing = true;
    cr_assert_eq(add(slow), TELL_FULLY);
    for (int i = 0; i < 9; i++)
        add(stall("main:1", 100, STALL_BLOCKING));
    slow.stall = (struct stall){1500 * MILLISECOND, .cause = STALL_BLOCKING};
    cr_assert_eq(add(slow), TELL_BRIEFLY);
    assert_contains(table(), "In all, 10 stalls\n");
    assert_contains(table(), "     10     1.50s     2.40s  stall");
}

Test(incident_folds, a_stall_is_charged_to_where_it_spent_most_by_its_end)
{
    add(stall("fetch:1", 300, STALL_BLOCKING));
    for (const char *const *start = ARGS("fetch:1", "once:1"); *start; start++) {
        struct incident slow = stall(*start, 2000, STALL_BLOCKING);
        slow.stall.is_ongoing = true;
        add(slow);
        slow.threads->stack = made_stack(tables, "crunch:1");
        slow.stall = (struct stall){7 * SECOND, .cause = STALL_COMPUTING};
        cr_assert_eq(add(slow), text_equal(*start, "fetch:1") ? TELL_FULLY : TELL_BRIEFLY);
    }
    const char *text = table();
    assert_contains(text, "In all, 3 stalls\n");
    assert_contains(text, "      2     7.00s    14.00s  stall (computing)\n");
    assert_contains(text, "      1    0.300s    0.300s  stall (blocking)\n");
    assert_lacks(text, "once");
}

Test(incident_folds, groups_are_bounded_and_lose_no_count_and_no_death)
{
    add(death("fatal:1"));
    add(stall("worst:1", 9000, STALL_BLOCKING));
    for (int i = 0; i < INCIDENT_GROUPS_MAX + 200; i++)
        add(stall(textf("f%d:1", i), 100, STALL_BLOCKING));
    cr_assert_leq(array_length(folds.groups.groups), INCIDENT_GROUPS_MAX + 1);
    uint64_t count = 0, total = 0;
    array_each(group, folds.groups.groups) {
        count += group->count;
        total += group->total;
    }
    cr_assert_eq(count, INCIDENT_GROUPS_MAX + 202);
    cr_assert_eq(total, (9000 + 100 * (INCIDENT_GROUPS_MAX + 200)) * MILLISECOND);
    const char *text = table();
    assert_contains(text, "fatal (");
    assert_contains(text, "worst (");
    cr_assert(text_ends_with(text, "other stalls\n"));
}

Test(incident_folds, text_cuts_a_pool_and_a_recursion_short_and_json_does_not)
{
    const char *deep = "main:1";
    for (int i = 0; i < 99; i++)
        deep = textf("%s again:2", deep);
    AUTO(incident_deinit) struct incident incident = death(deep);
    struct incident_thread first = incident.threads[0];
    incident.threads = NULL;
    array_push(incident.threads, first);
    for (uint32_t i = 0; i < 50; i++) {
        stack_id stack = made_stack(tables, i < 30 ? "idle:1" : textf("busy%u:1", i));
        array_push(incident.threads, (struct incident_thread){MADE_PID, 20 + i, .stack = stack});
    }
    struct text_buffer text, json;
    incident_write_text(tables, &incident, false, text_buffer_open(&text));
    incident_write_json(tables, &incident, NULL, text_buffer_open(&json));
    keep(text_buffer_close(&text));
    keep(text_buffer_close(&json));
    cr_assert_eq(count_occurrences(text.text, "again ("), 49);
    assert_contains(text.text, "    [50 more frames]\n");
    assert_contains(text.text, "  and 25 more\n    idle (app.py:1)\n");
    assert_contains(text.text, "  [10 more threads; --json has all]\n");
    cr_assert_eq(count_occurrences(json.text, "again ("), 99);
    cr_assert_eq(count_occurrences(json.text, "\"tid\""), 51);
}
