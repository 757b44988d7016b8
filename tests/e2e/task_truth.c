/* On a loop that never rests, every chain that a sweep gives is one that the task was in. */
#include "support/busy_loop.h"

/* One for each design of frames and of the list of tasks. The others are in tests/frameworks. */
#define TASK_DESIGNS(X, ...) X(3_9, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_15, __VA_ARGS__)

TEST_ON(TASK_DESIGNS, task_truth, among_tasks_that_come_and_go)
{
    assert_chains_true(python, 20, ARGS("churn"));
}

Test(task_truth, chains_are_torn_without_the_proof)
{
    struct busy_loop *loop = busy_loop_start(python_require("3.12"), 100, NULL);
    wait_until(busy_loop_sweep(loop, 20000, false).torn > 0);
}
