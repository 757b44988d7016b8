/* Profiles, their timelines, and the tree and table that are computed from them. */
#include <sys/resource.h>

#include "analysis/function_table.h"
#include "profile/names.h"
#include "support/made_profile.h"
#include "support/test.h"

Test(profile, id_zero_is_empty_in_every_table)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    cr_assert_eq(profile_intern_text(profile, NULL, 0), 0);
    cr_assert_eq(profile_intern_frame(profile, &(struct frame){0}), 0);
    cr_assert_eq(profile_intern_stack(profile, NULL, 0), 0);
    cr_assert_eq(profile_intern_labels(profile, NULL, 0), 0);
    cr_assert_eq(profile_intern_origin(profile, &(struct origin){0}), 0);
}

Test(profile, bad_bytes_become_replacement_characters)
{
    struct profile *profile = made_profile();
    string_id id = profile_intern_text(profile, "a\xff\0b", 4);
    cr_assert_str_eq(profile_string(profile, id), "a\ufffd\ufffdb");
}

Test(profile, the_last_of_equal_label_keys_wins)
{
    struct profile *profile = made_profile();
    labels_id id = profile_intern_labels(profile, (struct label[]){{5, 1}, {2, 7}, {5, 3}}, 3);
    cr_assert_eq(id, profile_intern_labels(profile, (struct label[]){{2, 7}, {5, 3}}, 2));
    cr_assert_eq(profile_labels(profile, id).count, 2);
}

Test(profile, memory_follows_distinct_stacks_and_not_time)
{
    struct profile *profile = made_profile();
    stack_id stack = made_stack(profile, "main work");
    made_add(profile, stack, 0, THREAD_RUNNING, 0, 1);
    made_add(profile, stack, 0, THREAD_WAITING, 1, 1);
    size_t bytes = profile_bytes(profile), count;
    for (int tick = 2; tick < 100000; tick++)
        made_add(profile, stack, 0, THREAD_WAITING, tick, 1);
    const struct sample *totals = profile_totals(profile, &count);
    cr_assert_eq(profile_bytes(profile), bytes);
    cr_assert_eq(count, 2);
    cr_assert_eq(totals[1].count, 99999);
    cr_assert_eq(profile_ticks(profile), 100000);
}

static void expect_next_tick(void *context, const struct sample *sample)
{
    uint64_t *seen = context;
    if (sample->time == MADE_START + *seen * (SECOND / MADE_RATE))
        ++*seen;
}

static uint64_t ticks_replayed_in_order(const struct profile *profile)
{
    uint64_t seen = 0;
    struct error err;
    cr_assert(profile_replay(profile, expect_next_tick, &seen, &err), "%s", err.cause);
    return seen;
}

Test(profile, the_timeline_replays_every_sample_and_can_go_on)
{
    struct profile *profile = made_profile();
    for (uint64_t tick = 0; tick < 10000; tick++) {
        if (tick % 2048 == 0)
            cr_assert_eq(ticks_replayed_in_order(profile), tick);
        made_add(profile, 0, 0, THREAD_RUNNING, tick, 1);
    }
    cr_assert_eq(ticks_replayed_in_order(profile), 10000);
}

Test(profile, a_timeline_that_runs_out_of_room_keeps_its_start)
{
    struct profile *profile = made_profile();
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200 * KIB, 200 * KIB});
    for (uint64_t tick = 0; tick < 10000; tick++)
        made_add(profile, 0, 0, THREAD_RUNNING, tick, 1);
    struct error err;
    cr_assert_not(profile_check_timeline(profile, &err));
    assert_contains(err.remedy, "TMPDIR");
    uint64_t kept = ticks_replayed_in_order(profile);
    assert_between(kept, 4000, 9000);
    cr_assert_eq(profile_ticks(profile), 10000);
}

Test(profile, the_summary_names_the_sampler_and_the_losses)
{
    struct profile *profile = made_profile();
    made_add(profile, 0, 0, THREAD_RUNNING, 0, 1980);
    profile_edit_info(profile)->losses = (struct losses){.overrun = 15, .torn = 5, .cut = 3};
    cr_assert_str_eq(keep(profile_summary(profile)),
                     "1,980 samples of CPU time in 2.00s at 100 Hz, bpf sampler, "
                     "20 lost (1.00%), 3 cut short");
}

static void add_profile(struct function_table *table, const struct profile *profile)
{
    each_total(total, profile)
        function_table_add(table, profile, profile_stack(profile, total->stack),
                           sample_weight(total));
}

Test(function_table, recursion_counts_once_and_lines_merge)
{
    struct profile *profile = made_profile();
    made_add(profile, made_stack(profile, "main:1 fib:5 fib:6 fib:5"), 0, THREAD_RUNNING, 0, 3);
    made_add(profile, made_stack(profile, "main:2"), 0, THREAD_RUNNING, 3, 1);
    AUTO(function_table_deinit) struct function_table table = {0};
    add_profile(&table, profile);
    cr_assert_eq(array_length(table.rows), 2);
    cr_assert_str_eq(table.rows[1].label, "fib (app.py)");
    cr_assert(table.rows[0].own.count == 1 && table.rows[0].total.count == 4);
    cr_assert(table.rows[1].own.count == 3 && table.rows[1].total.count == 3);

    AUTO(function_table_deinit) struct function_table lines = {.by_line = true};
    add_profile(&lines, profile);
    cr_assert_eq(array_length(lines.rows), 4);
}

Test(call_tree, two_profiles_share_the_nodes_with_equal_labels)
{
    struct profile *before = made_profile(), *after = made_profile();
    made_add(before, made_stack(before, "main old"), 0, THREAD_RUNNING, 0, 3);
    made_add(after, made_stack(after, "main new"), 0, THREAD_RUNNING, 0, 5);
    AUTO(call_tree_deinit) struct call_tree tree;
    call_tree_init(&tree, after, before);
    const struct call_node *shared = &tree.nodes[tree.nodes[CALL_TREE_ROOT].first_child];
    cr_assert_eq(array_length(tree.nodes), 4);
    cr_assert_eq(call_tree_total(&tree, shared, SIDE_BASELINE).count, 3);
    cr_assert_eq(call_tree_total(&tree, shared, SIDE_MAIN).count, 5);
    cr_assert_eq(call_tree_own(&tree, shared).count, 0);
    cr_assert_str_eq(call_tree_label(&tree, &tree.nodes[shared->first_child]), "new (app.py)");
}

Test(profile, functions_that_would_share_a_label_get_longer_ones)
{
    AUTO(profile_destroyp) struct profile *profile = profile_create();
    AUTO(function_table_deinit) struct function_table table = {0};
    const struct {
        const char *name, *path;
        uint32_t first_line;
    } functions[] = {{"f", "/x/a.py", 3},
                     {"f", "/x/a.py", 9},
                     {"g", "/x/a.py", 20},
                     {"g", "/y/a.py", 20},
                     {"h", "/x/a.py", 30}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct frame frame = {.name = profile_intern_string(profile, functions[i].name),
                              .file = profile_intern_string(profile, functions[i].path),
                              .short_file = profile_intern_string(profile, "a.py"),
                              .line = 40,
                              .first_line = functions[i].first_line};
        function_table_row(&table, profile, profile_intern_frame(profile, &frame));
    }
    for (int round = 0; round < 2; round++) {
        const char *labels = "";
        array_each(row, table.rows)
            labels = textf("%s%s;", labels, row->label);
        cr_assert_str_eq(labels, "f (a.py:3);f (a.py:9);g (/x/a.py);g (/y/a.py);h (a.py);");
        UNUSED AUTO_ARRAY uint32_t *kept = function_table_carry_over(&table, SIZE_MAX);
    }
}
