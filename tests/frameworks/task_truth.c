/* As tests/e2e/task_truth.c, on every interpreter and in the cases that try the proof hardest. */
#include "support/busy_loop.h"

/* clang-format off */
#define TASK_PYTHONS(X, ...)                                                                       \
    X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__) X(3_10, __VA_ARGS__) X(debian, __VA_ARGS__)            \
    X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_13t, __VA_ARGS__) X(3_14, __VA_ARGS__)           \
    X(3_14t, __VA_ARGS__) X(3_15, __VA_ARGS__)
/* clang-format on */
#define LIST_DESIGNS(X, ...) X(3_12, __VA_ARGS__) X(3_14t, __VA_ARGS__)

TEST_ON(TASK_PYTHONS, task_truth, on_a_saturated_loop)
{
    assert_chains_true(python, 1, NULL);
    assert_chains_true(python, 100, NULL);
    assert_chains_true(python, 20, ARGS("churn"));
}

TEST_ON(LIST_DESIGNS, task_truth, when_steps_enter_other_contexts)
{
    assert_chains_true(python, 10, ARGS("nested"));
}

TEST_ON(LIST_DESIGNS, task_truth, when_tasks_share_a_context)
{
    assert_chains_true(python, 10, ARGS("shared"));
    assert_chains_true(python, 10, ARGS("shared", "slow"));
}

TEST_ON(LIST_DESIGNS, task_truth, on_several_threads)
{
    assert_chains_true(python, 10, ARGS("threads"));
    assert_chains_true(python, 10, ARGS("idle"));
    assert_chains_true(python, 10, ARGS("handover"));
}

Test(task_truth, on_uvloop)
{
    for (int tasks = 1; tasks <= 100; tasks *= 10)
        assert_chains_true(python_require("web-3.12"), tasks, ARGS("uvloop"));
}
