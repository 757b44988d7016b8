/* The label `task` on a thread's samples. tests/frameworks/task_label.c has every version. */
#include "base/hash.h"
#include "base/map.h"
#include "support/dump.h"
#include "support/task_labels.h"

/* The running task is in a dict, or from 3.14 in the thread state. */
#define TASK_DESIGNS(X, ...) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

TEST_ON(TASK_DESIGNS, task_label, short_tasks_have_their_own)
{
    require_bpf();
    double share = record_task_labels(python, "bpf", "stock", "0.25", "1");
    assert_between(share, 0.97, 1);
}

Test(task_label, equal_frames_follow_a_change_of_name)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "record/stepping.py", "renamed");
    const struct folded *folded = RECORD(target, "--tasks", "--bare-names")->folded;
    long all = folded_count_matching(folded, ";rename;burn");
    cr_assert_geq(all, 50, "%s", folded->text);
    for (const char *const *name = ARGS("first", "second", "renamed.<locals>.rename"); *name;
         name++)
        cr_assert_gt(folded_count_matching(folded, textf("^task=%s;.*burn", *name)), all / 10, "%s",
                     folded->text);
}

Test(task_label, a_name_for_each_request_leaves_room_for_others)
{
    require_bpf();
    struct process *target = START_TARGET(python_default(), "record/stepping.py", "series");
    struct recording *recording = RECORD(target, "--tasks", "-r", "10000");
    AUTO(map_free) struct map requests = {0};
    array_each(stack, recording->folded->stacks)
        if (text_starts_with(stack->text, "task=request-"))
            map_put(&requests, hash_bytes(stack->text, strcspn(stack->text, ";")), 0);
    cr_assert_eq(map_length(&requests), 100 + 1);
    assert_sampled(recording, "^task=request-\\*;", 1);
    assert_sampled(recording, "^task=worker-17;", 1);
    assert_never_sampled(recording, "^task=(worker-\\*|\\[other\\]);");
}

Test(task_label, a_step_that_blocks_has_it)
{
    struct process *target = START_TARGET(python_default(), "record/stepping.py", "blocked");
    wait_until_asleep(target->pid);
    const struct folded *folded =
        recording_finish(
            START_RECORDING("-p", target->pid_text, "--tasks", "--states", "-d", "0.2"))
            ->folded;
    long blocked = folded_count_matching(folded, "^task=name of job_blocked ☃;.*\\[sleep\\]$");
    cr_assert_gt(blocked, 0, "%s", folded->text);
    cr_assert_eq(blocked, folded_count_matching(folded, "job_blocked"), "%s", folded->text);
    cr_assert_eq(folded_count_matching(folded, "^task=.*select"), 0, "%s", folded->text);
}
