/* The label `task` on a thread's samples, over interpreters, loops and samplers. */
#include "support/task_labels.h"
#include "support/test.h"

/* clang-format off */
#define WITH_TASKS(X, ...)                                                                         \
    X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__) X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__)              \
    X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)            \
    X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__) X(debian_dbg, __VA_ARGS__)
/* clang-format on */

static void check_ticks(const struct python *python, const char *mode)
{
    require_bpf();
    double share = record_task_labels(python, "bpf", mode, "0.6", "2");
    assert_between(share, 0.97, 1);
}

TEST_ON(WITH_TASKS, task_label, one_loop)
{
    check_ticks(python, "stock");
}

TEST_ON(WITH_TASKS, task_label, a_loop_on_each_thread)
{
    check_ticks(python, "threads");
}

/* Many steps end before a look has confirmed their task. */
TEST_ON(WITH_TASKS, task_label, polling)
{
    cr_assert_gt(record_task_labels(python, "poll", "stock", "0.6", "20"), 0);
}

Test(task_label, uvloop)
{
    check_ticks(python_require("web-3.12"), "uvloop");
}

Test(task_label, inside_sqlalchemys_greenlet)
{
    check_ticks(python_require("greenlets-3.12"), "bridge");
}

Test(task_label, a_forked_worker_has_its_own_tasks)
{
    check_ticks(python_require("3.12"), "forked");
}
