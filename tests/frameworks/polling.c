/* Without BPF, shares agree with the target's own clocks. Each test takes the whole machine. */
#include "support/test.h"
#include "support/timed.h"

TestFrameDesigns(polling, a_stack_that_never_rests_gets_its_share)
{
    check_restless_stack(python);
}

/* Each burst is over before the kernel's clock for the thread has moved. */
Test(polling, bursts_between_waits_get_their_shares)
{
    struct timed timed = record_timed(python_default(), ARGS("long_waits"), "5000", ARGS(POLL));
    assert_first_share(timed, 0.03);
    assert_all_counted(timed);
}

Test(polling, bursts_between_waits_get_their_shares_when_blocking)
{
    struct timed timed =
        record_timed(python_default(), ARGS("short_waits"), "5000", ARGS("--blocking"));
    assert_first_share(timed, 0.05);
    assert_all_counted(timed);
}

Test(polling, brief_threads_get_their_share)
{
    struct timed timed = record_timed(python_default(), ARGS("threads"), "100", ARGS(POLL));
    assert_first_share(timed, 0.1);
    assert_all_counted(timed);
}

Test(polling, brief_children_get_their_share)
{
    struct timed timed = record_timed(python_default(), ARGS("children"), "100", ARGS(POLL, "-s"));
    assert_first_share(timed, 0.1);
    assert_all_counted(timed);
}

Test(polling, a_pool_of_threads_that_each_run_little_gets_its_share)
{
    struct timed timed = record_timed(python_default(), ARGS("pool"), "100", ARGS(POLL));
    assert_first_share(timed, 0.1);
    assert_all_counted(timed);
}

Test(polling, a_thread_in_the_queue_for_a_cpu_is_not_running)
{
    struct timed timed =
        record_timed(python_default(), ARGS("queue"), "500", ARGS(POLL, "-s", "--states"));
    const struct folded *folded = timed.recording->folded;
    long queued = folded_count_matching(folded, ";first;.*\\[runnable\\]$");
    assert_between((folded_count(folded, ";first (") - queued) / timed.rate, 0.6, 1.0);
    cr_assert_gt(queued / timed.rate, 0.8);
}

Test(polling, brief_threads_add_up_to_their_lifetimes)
{
    struct timed timed =
        record_timed(python_default(), ARGS("threads", "wall"), "50", ARGS(POLL, "--idle"));
    assert_first_share(timed, 0.1);
    /* The main thread also lives before and after it is timed. */
    double first = (double)folded_count(timed.recording->folded, ";first (");
    assert_between(first / timed.rate / timed.first, 0.8, 1.2);
}
