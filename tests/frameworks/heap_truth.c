/* One look at a heap, against gc.get_referents and sys.getsizeof inside the process. */
#include "support/heap_truth.h"

#include "support/core.h"
#include "support/test.h"

/* clang-format off */
#define HEAP_PYTHONS(X, ...)                                                                       \
    X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__) X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__)              \
    X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)            \
    X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__) X(debian, __VA_ARGS__) X(debian_dbg, __VA_ARGS__)
/* clang-format on */
#define CORE_PYTHONS(X, ...) X(3_8, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_15, __VA_ARGS__)
#define BUSY_PYTHONS(X, ...) X(3_9, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_14t, __VA_ARGS__)

#define RECORDS "__main__.STATE.records"

static struct process *start_crowd(const struct python *python, const char *shape,
                                   const char *objects)
{
    return START_TARGET(python, "heap/crowds.py", shape, objects);
}

static json_t *look_at(const struct process *target)
{
    json_t *heap = HEAP_JSON("-p", target->pid_text);
    cr_assert(json_is_null(json_object_get(heap, "partial")));
    return heap;
}

static void assert_totals(json_t *heap, struct process *target, double tolerance)
{
    process_send(target, "\n");
    process_wait_for(target, "walked\n");
    char *rest;
    double count = strtod(process_wait_for(target, "ready\n"), &rest), bytes = strtod(rest, NULL);
    assert_between(integer_at(heap, "count") / count, 1 - tolerance, 1 + tolerance);
    assert_between(integer_at(heap, "bytes") / bytes, 1 - tolerance, 1 + tolerance);
}

TEST_ON(HEAP_PYTHONS, heap_truth, each_kind_of_holder_has_its_path_and_size)
{
    struct process *target = START_TARGET(python, "heap/holders.py");
    assert_planted(heap_of_sleeper(target), target);
}

TEST_ON(CORE_PYTHONS, heap_truth, a_core_has_the_same_holders)
{
    struct process *target = START_TARGET(python, "heap/holders.py");
    assert_planted(HEAP_JSON("--core", make_core(target), "--limit", "all"), target);
}

Test(heap_truth, another_allocator_hides_nothing)
{
    static const char *const SETTINGS[] = {"PYTHONMALLOC=malloc", "PYTHONMALLOC=debug"};
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        struct process *target =
            python_start_target(python_require("3.12"), ARGS("heap/holders.py"),
                                &(struct process_options){.environment = ARGS(SETTINGS[i])});
        assert_planted(heap_of_sleeper(target), target);
    }
}

Test(heap_truth, numpy_arrays_have_their_data_and_their_objects)
{
    struct process *target = START_TARGET(python_require("pools-3.12"), "heap/arrays.py");
    assert_planted(heap_of_sleeper(target), target);
}

/* What only C code holds, and so the collector cannot see, is some 15,000 objects. */
TEST_ON(HEAP_PYTHONS, heap_truth, an_idle_heap_is_within_1_percent)
{
    struct process *target = start_crowd(python, "ordered", "3000000");
    json_t *heap = look_at(target);
    cr_assert_eq(integer_at(heap, "changed"), 0);
    assert_totals(heap, target, 0.01);
}

TEST_ON(BUSY_PYTHONS, heap_truth, a_busy_heap_is_within_2_percent_and_says_that_it_changed)
{
    struct process *target = start_crowd(python, "churn", "3000000");
    json_t *heap = look_at(target);
    cr_assert(integer_at(heap, "changed") > 0);
    cr_assert(json_is_true(json_object_get(heap, "unrooted_unsure")));
    cr_assert_eq(integer_at(heap_row(heap, RECORDS), "changed"), 0);
    cr_assert_eq(integer_at(heap_row(heap, RECORDS), "count"), 3000001);
    assert_totals(heap, target, 0.02);
}

Test(heap_truth, modules_are_found_while_their_table_moves)
{
    struct process *target = START_TARGET(python_default(), "heap/importer.py");
    for (int i = 0; i < 20; i++)
        cr_assert_eq(integer_at(heap_row(look_at(target), "__main__.KEPT[…]"), "count"), 1000);
}

Test(heap_truth, replaced_objects_are_not_unrooted)
{
    struct process *target = start_crowd(python_default(), "churn", "500000");
    for (int i = 0; i < 3; i++) {
        json_t *heap = HEAP_JSON("-p", target->pid_text, "--limit", "all");
        double share = (double)integer_at(heap_row(heap, "<unrooted>"), "count") /
                       (double)integer_at(heap, "count");
        assert_between(share, 0, 0.01);
    }
}

/* Each of its calls maps up to 8 MiB of arenas, and gives them back. */
Test(heap_truth, arenas_that_come_and_go_are_not_other_memory)
{
    struct process *target =
        START_TARGET(python_default(), "heap/leaks.py", "nothing", "1000", "busy");
    for (int i = 0; i < 20; i++)
        assert_between(integer_at(json_object_get(look_at(target), "rss_parts"), "other"), 0,
                       1 << 20);
}

Test(heap_truth, a_list_a_million_long_is_one_path)
{
    static const char *const SHAPES[][2] = {
        {"chain", RECORDS ".next"}, {"ring", RECORDS ".next"}, {"nested", RECORDS "[…][…][…][…]"}};
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        struct process *target = start_crowd(python_default(), SHAPES[i][0], "1000000");
        json_t *row = heap_row(look_at(target), SHAPES[i][1]);
        assert_between(integer_at(row, "own_count"), 999997, 999999);
        process_stop(target, SIGKILL);
    }
}

/* 30,000 of its objects have a word overwritten. Those, and what they held, may be lost. */
TEST_ON(BUSY_PYTHONS, heap_truth, a_corrupt_heap_loses_only_what_is_damaged)
{
    json_t *heap = look_at(start_crowd(python, "corrupt", "1000000"));
    assert_between(integer_at(heap_row(heap, RECORDS), "count"), 940000, 1000001);
    cr_assert(integer_at(heap, "changed") > 0);
}
