/* `report --compare-by`, on profiles whose truth is known. */
#include <math.h>

#include "base/array.h"
#include "formats/value_table.h"
#include "support/made_profile.h"
#include "support/test.h"

static struct profile *profile;
static struct room room;

static void set_up(void)
{
    profile = made_profile();
    srand48(1);
}

TestSuite(odd_one, .init = set_up);

static void add(const char *value, const char *names, uint64_t ticks)
{
    struct stack stack = profile_stack(profile, made_stack(profile, names));
    frame_id frames[8] = {profile_intern_named_frame(profile, FRAME_PROCESS, value)};
    memcpy(frames + 1, stack.frames, stack.depth * sizeof(*frames));
    if (ticks)
        made_add(profile, profile_intern_stack(profile, frames, stack.depth + 1), 0, THREAD_RUNNING,
                 0, ticks);
}

static const char *table_by(const char *key, double real_counts)
{
    struct error err;
    AUTO(value_comparison_deinit) struct value_comparison comparison;
    if (!value_comparison_init(&comparison, profile, key, real_counts, &err))
        return textf("%s", err.cause);
    struct text_buffer out;
    write_value_table(&comparison, 0, room, text_buffer_open(&out));
    return keep(text_buffer_close(&out));
}

/* Every rank has the same time in all. */
static void add_rank(int rank, uint64_t work, uint64_t extra)
{
    const char *name = textf("rank=%d", rank);
    add(name, "main:1 step:2 forward:3 matmul:4", work);
    add(name, "main:1 step:2 augment:5 matmul:4", extra);
    add(name, "main:1 step:2 sync:6 all_reduce:7 [lock]", 1000 - work - extra);
}

static uint64_t poisson(double mean)
{
    uint64_t count = 0;
    for (double time = -log(1 - drand48()); time < mean; time -= log(1 - drand48()))
        count++;
    return count;
}

Test(odd_one, the_straggler_is_the_one_that_does_not_wait)
{
    for (int rank = 0; rank < 3; rank++)
        add_rank(rank, 300, rank == 1 ? 650 : 0);
    add("rank=(none)", "agent:1", 5000);
    const char *table = table_by("rank", 1);
    assert_contains(table, "3 values of rank; left out for having none: 5,000 of the samples\n\n"
                           "rank=1 is the straggler:\n"
                           "  more, 6.50s against 0.000s, in augment (app.py)\n"
                           "  less, 0.500s against 7.00s, in all_reduce (app.py)\n\n"
                           " rank=1    rank=0    rank=2   Function (filename)\n"
                           " 10.00s    10.00s    10.00s   (in all)\n"
                           "  6.50s+   0.000s    0.000s   augment (app.py)\n"
                           " 0.500s-    7.00s     7.00s   all_reduce (app.py)\n");
    assert_lacks(table, "agent");
}

Test(odd_one, the_table_fits_a_terminal_however_many_values_there_are)
{
    room = (struct room){80, 24};
    for (int count = 1; count <= 10; count++) {
        add(textf("endpoint=/api/v1/customers/{id}/orders/%d", count),
            "main:1 a_function_whose_name_is_far_too_long_for_what_the_columns_leave_of_a_line:2",
            100);
        const char *table = table_by("endpoint", 1);
        for (const char *line = table; count > 1 && *line; line = strchr(line, '\n') + 1)
            cr_assert_leq(strcspn(line, "\n"), 80, "%s", table);
        if (count > 1)
            assert_contains(table, "\n#1  endpoint=/api/v1/customers/{id}/orders/1\n");
    }
}

Test(odd_one, of_two_the_collective_tells_which)
{
    add_rank(0, 300, 0);
    add_rank(1, 900, 0);
    assert_contains(table_by("rank", 1), "\nrank=1 is the straggler:\n  more, 9.00s against 3.00s");
}

Test(odd_one, two_without_a_collective_only_differ)
{
    add("host=a", "main:1 serve:2", 1000);
    add("host=b", "main:1 serve:2", 300);
    add("host=b", "main:1 compress:3", 100);
    assert_contains(table_by("host", 1),
                    "\nhost=b differs from host=a:\n  more, 25.0% against 0.0%, in compress");
}

Test(odd_one, one_that_waits_most_is_no_straggler)
{
    for (int rank = 0; rank < 4; rank++)
        add_rank(rank, rank == 2 ? 100 : 900, 0);
    assert_contains(table_by("rank", 1), "\nrank=2 is the odd one out:\n  more, 9.00s");
}

Test(odd_one, one_that_sleeps_while_others_spin_is_not_blamed_for_its_work)
{
    for (int rank = 0; rank < 4; rank++) {
        add(textf("rank=%d", rank), "main:1 forward:2", 200);
        add(textf("rank=%d", rank), "main:1 Allreduce:3", rank == 3 ? 10 : 800);
    }
    const char *table = table_by("rank", 1);
    assert_contains(table, "\nrank=3 is the straggler:\n  less, ");
    assert_contains(table, "record with --idle");
}

Test(odd_one, one_that_is_slower_at_the_same_work_has_more_cpu_time)
{
    for (int rank = 0; rank < 4; rank++)
        add(textf("rank=%d", rank), "main:1 forward:2", rank == 1 ? 900 : 500);
    assert_contains(table_by("rank", 1), "\nrank=1 is the odd one out:\n"
                                         "  more, 9.00s against 5.00s, in all\n"
                                         "  more, 9.00s against 5.00s, in forward");
}

Test(odd_one, hosts_need_not_have_equal_loads)
{
    static const uint64_t loads[] = {100, 10, 40, 5, 20};
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        add(textf("host=h%zu", i), "main:1 serve:2", loads[i] * 90);
        add(textf("host=h%zu", i), "main:1 log:3", loads[i] * (i == 3 ? 90 : 10));
    }
    assert_contains(table_by("host", 1),
                    "\nhost=h3 is the odd one out:\n  more, 50.0% against 10.0%, in log");
}

Test(odd_one, where_all_differ_none_is_odd)
{
    for (int i = 0; i < 4; i++)
        add(textf("endpoint=/%d\x1b", i), textf("main:1 view%d:2", i), 500);
    const char *table = table_by("endpoint", 1);
    assert_contains(table, "None stands out: many differ");
    assert_lacks(table, "\x1b");
}

Test(odd_one, a_few_are_found_among_hundreds)
{
    for (int rank = 0; rank < 512; rank++)
        add_rank(rank, poisson(300), rank == 77 ? 400 : rank == 300 ? 300 : 0);
    const char *table = table_by("rank", 1);
    cr_assert_eq(count_occurrences(table, "straggler"), 2, "%s", table);
    assert_contains(table, "rank=77   rank=300    rank=0    rank=1     Least    Median      Most");
    assert_contains(table, "of the other 508 values");
}

Test(odd_one, counts_that_were_scaled_up_are_no_evidence)
{
    for (int rank = 0; rank < 3; rank++)
        add_rank(rank, 300, rank == 1 ? 100 : 0);
    assert_contains(table_by("rank", 1), "rank=1 is ");
    assert_contains(table_by("rank", 0.02), "None stands out");
}

/* `unevenness` is how much the ranks truly differ, as a part of each function's time. */
static bool names_one_by_chance(int ranks, double samples, double unevenness)
{
    profile_destroy(profile);
    profile = profile_create();
    for (int function = 1; function <= 6; function++) {
        frame_id frames[2] = {
            0, profile_intern_named_frame(profile, FRAME_NATIVE, textf("f%d", function))};
        for (int rank = 0; rank < ranks; rank++) {
            frames[0] = profile_intern_named_frame(profile, FRAME_PROCESS, textf("rank=%d", rank));
            double pace = 1 + unevenness * (drand48() + drand48() + drand48() - 1.5);
            profile_add(profile,
                        &(struct sample){.count = poisson(pace * samples / function) + 1,
                                         .stack = profile_intern_stack(profile, frames, 2)});
        }
    }
    return !strstr(table_by("rank", 1), "None stands out: no difference");
}

Test(odd_one, chance_and_a_wide_spread_name_none)
{
    int alarms = 0;
    profile = NULL;
    for (int trial = 0; trial < 25; trial++)
        alarms += names_one_by_chance(2, 200, 0) + names_one_by_chance(3, 5, 0) +
                  names_one_by_chance(8, 50, 0) + names_one_by_chance(100, 10, 0) +
                  names_one_by_chance(32, 400, 0.5);
    profile_destroy(profile);
    cr_assert_leq(alarms, 1);
}

Test(odd_one, more_time_in_all_is_put_down_to_where_it_is_spent)
{
    for (int test = 0; test < 50; test++)
        add(textf("test=%d", test), "main:1 run:2 check:3", test == 7 ? 5000 : 25);
    assert_contains(table_by("test", 1), "  more, 50.00s against 0.250s, in check (app.py)\n");
}

Test(odd_one, a_value_with_few_samples_tells_which_of_two_is_odd)
{
    for (int rank = 0; rank < 3; rank++)
        add(textf("rank=%d", rank), "main:1 forward:2", rank ? 21 : 17);
    add("rank=1", "main:1 augment:3", 120);
    assert_contains(table_by("rank", 1),
                    "rank=1 is the odd one out:\n  more, 1.20s against 0.000s");
}
