/* Samples of the running greenlet, in a program that spends half of its time in switches. */
#include "support/recording.h"
#include "support/test.h"

#define SCRIPT "record/switching.py"
#define PYTHON_STACKS "^(a0(;a1(;a2)?)?|b0(;b1(;b2)?)?|<module>(;ready|;m0(;m1)?)?)$"

static struct recording *record_switches(const char *environment, const char *flag)
{
    struct process *target = START_TARGET(python_require(environment), SCRIPT);
    struct recording *recording = RECORD(target, "-r", "4000", flag);
    assert_between(recording->summary.lost, 0, 0.07 * recording->summary.kept);
    return recording;
}

static void assert_python_stacks(const char *environment)
{
    const struct recording *recording = record_switches(environment, NULL);
    assert_sampled(recording, "^a0;a1;a2$", 100);
    assert_sampled(recording, "^b0;b1;b2$", 100);
    assert_sampled(recording, PYTHON_STACKS, 0.99 * recording->summary.kept);
    assert_never_sampled(recording, "a[0-2];.*[bm][0-2]|b[0-2];.*[am][0-2]|m[01];.*[ab][0-2]");
    assert_never_sampled(recording, "^(a[12]|b[12]|m[01])");
}

static void assert_native_stacks(const char *environment)
{
    const struct recording *recording = record_switches(environment, "--native");
    assert_between(recording->summary.cut, 0, 0.2 * recording->summary.kept);
    assert_sampled(recording, "^a0;[^[]*map_next;a1;a2;[^[]*g_switchstack", 20);
    assert_sampled(recording, "^b0;b1;[^[]*filter_next;b2;[^[]*g_switchstack", 20);
    assert_never_sampled(recording, "(a1|b2|m1);.*(map|filter)_next");
    assert_never_sampled(recording,
                         "a0;.*(filter|starmap)_next|b0;.*map_next|m0;.*;(map|filter)_next");
    assert_never_sampled(recording, "inner_bootstrap.*;[abm]0");
    /* Only while one C stack is being replaced by the other. */
    assert_never_sampled(recording, "missing\\];([^gs]|green_|greenlet::[^G])");
}

#define TEST_IN(name, environment)                                                                 \
    Test(greenlet_samples, python_##name)                                                          \
    {                                                                                              \
        assert_python_stacks(environment);                                                         \
    }                                                                                              \
    Test(greenlet_samples, native_##name)                                                          \
    {                                                                                              \
        assert_native_stacks(environment);                                                         \
    }

TEST_IN(3_12, "greenlets-3.12")
