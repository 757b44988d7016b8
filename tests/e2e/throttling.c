/* Time lost to a CPU quota. tests/frameworks/throttling.c compares its length with cpu.stat. */
#include "support/quota.h"
#include "support/recording.h"
#include "support/test.h"

/* So little that it runs out however busy the host is. */
#define QUOTA_MILLISECONDS 1

TestSuite(throttling, .fini = quota_remove);

static struct process *start_throttled(void)
{
    struct process *target = START_TARGET(python_default(), "record/quota.py", "alone", "600");
    quota_impose(target, QUOTA_MILLISECONDS);
    process_send(target, "\n");
    wait_until(quota_throttled_seconds() > 0);
    return target;
}

/* From the start of `command` until three more throttled times have ended. */
static struct process *observe(const char *const command[])
{
    struct process *pybpf = process_start(command, NULL);
    process_wait_for(pybpf, SAMPLING_BEGAN);
    for (int i = 0; i < 3; i++) {
        double before = quota_throttled_seconds();
        wait_until(quota_throttled_seconds() > before + 0.02);
    }
    assert_status(process_stop(pybpf, SIGINT), 0);
    return pybpf;
}

#define OBSERVE(program, target, ...)                                                              \
    observe(ARGS(program, "record", "-f", "raw", "-o", scratch_path("out"), "-p",                  \
                 (target)->pid_text, __VA_ARGS__))

static const char *profile(void)
{
    return file_read(scratch_path("out"), NULL);
}

static const char *closing_words(void)
{
    return textf("cgroup %s was throttled by its quota of 0.01 CPUs in ", quota_cgroup());
}

Test(throttling, an_ancestors_quota_shows_below_runnable)
{
    struct process *pybpf = OBSERVE(pybpf_path(), start_throttled(), "--states", "--sampler=bpf");
    cr_assert_gt(
        folded_count_matching(folded_parse(profile()), ";spin;\\[runnable\\];\\[throttled\\]$"), 0,
        "%s", profile());
    assert_contains(pybpf->err, closing_words());
    assert_contains(pybpf->err, "the time lost is in [throttled]");
}

/* It overruns its quota by a scheduler tick, and so waits for several periods at a time. */
Test(throttling, a_thread_that_is_starved_from_the_start_has_its_stack)
{
    const char *pid = start_throttled()->pid_text;
    for (int i = 0; i < 3; i++)
        assert_sampled(
            recording_finish(START_RECORDING("-p", pid, "--states", "-r", "1000", "-d", "0.1")),
            ";\\[runnable\\]", 40);
}

Test(throttling, a_cpu_profile_says_so_at_its_end)
{
    struct process *pybpf = OBSERVE(pybpf_path(), start_throttled(), "--sampler=bpf");
    assert_contains(pybpf->err, closing_words());
    assert_contains(pybpf->err, "--states shows the time lost");
}

Test(throttling, polling_tells_of_the_cgroup_and_of_what_is_missing)
{
    struct process *pybpf = OBSERVE(pybpf_path(), start_throttled(), "--states", "--sampler=poll");
    assert_contains(pybpf->err, closing_words());
    assert_contains(pybpf->err, "only BPF can tell which threads");
    cr_assert_null(strstr(profile(), "[throttled]"));
}

Test(throttling, the_py_spy_link_says_nothing)
{
    cr_assert_eq(symlink(pybpf_path(), scratch_path("py-spy")), 0);
    struct process *link = OBSERVE(scratch_path("py-spy"), start_throttled(), "--states");
    cr_assert_null(strstr(textf("%s%s%s", link->out, link->err, profile()), "throttled"));
}

Test(throttling, competition_for_a_cpu_is_not_throttling)
{
    struct process *target = START_TARGET(python_default(), "record/quota.py", "queued", "0.3");
    quota_impose(target, 1000);
    struct recording *recording = RECORD(target, "--states");
    assert_sampled(recording, "\\[runnable\\]$", 1);
    assert_never_sampled(recording, "throttled");
    cr_assert_null(strstr(recording->pybpf->err, "throttled"));
}

Test(throttling, top_shows_it_with_bpf_and_without)
{
    static const char *const cases[][2] = {{"bpf", "Throttled by a CPU quota: "},
                                           {"poll", "% of periods (by thread: only with BPF)"}};
    struct process *target = start_throttled();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct process *top = START(pybpf_path(), "top", "--delay", "0.2", "--sampler", cases[i][0],
                                    "-p", target->pid_text);
        process_wait_for(top, cases[i][1]);
        assert_status(process_stop(top, SIGINT), 0);
    }
}

Test(throttling, doctor_names_the_quota)
{
    struct process *doctor = RUN(pybpf_path(), "doctor", "-p", start_throttled()->pid_text);
    assert_contains(
        doctor->out,
        textf("note  CPU quota     0.01 CPUs for cgroup %s, which has been throttled in",
              quota_cgroup()));
}
