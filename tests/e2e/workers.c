/* Native threads' time, below the Python call that they work for. */
#include <math.h>

#include "support/native.h"
#include "support/recording.h"
#include "support/test.h"

#define BELOW_FIRST "first;\\[workers: pool.so\\]"

static struct process *start_pooled(const struct python *python, const char *scenario)
{
    const char *library = extension_build(python, target_path("native/pool.c"), "pool", NULL);
    return START_TARGET(python, "record/pooled.py", scenario, library);
}

#define RECORD_POOLED(target, ...)                                                                 \
    record_pooled(target, (const char *const[]){"", ##__VA_ARGS__, NULL} + 1)

/* Its scenario begins only when pybpf has woken up to its native threads. */
static struct recording *record_pooled(struct process *target, const char *const flags[])
{
    struct recording *recording =
        recording_start(words_join(ARGS("-v", "-r", "1000", "-p", target->pid_text), flags), NULL);
    process_send(target, "\n");
    process_wait_for(recording->pybpf, "whose callers are sought");
    assert_status(process_wait(target), 0);
    return recording_finish(recording);
}

/* Nine tenths of what the threads' own clocks show, less what chance takes from so few ticks. */
static void assert_charged(const struct recording *recording, const struct process *target,
                           const char *function, const char *pattern)
{
    double ticks = 1000 * number_after(target->out, textf("%s took ", function));
    assert_sampled(recording, pattern, 0.9 * ticks - 2 * sqrt(ticks));
}

static struct recording *assert_first_charged(const struct python *python, const char *scenario,
                                              const char *const flags[])
{
    struct process *target = start_pooled(python, scenario);
    struct recording *recording = record_pooled(target, flags);
    assert_charged(recording, target, "first", textf("<module>;.*%s", BELOW_FIRST));
    return recording;
}

static const char *const no_flags[] = {NULL};

TestFrameDesigns(workers, go_below_a_caller_that_waits)
{
    struct recording *recording = assert_first_charged(python, "waiting", no_flags);
    assert_contains(recording->folded->text,
                    textf("pooled.py:%d);[workers: pool.so] ",
                          line_with("record/pooled.py", "pool.pool_run(pool.job_a")));
}

TestKeyPythons(workers, go_below_a_caller_that_works_alongside)
{
    assert_first_charged(python, "alongside", no_flags);
}

Test(workers, go_below_a_caller_that_keeps_the_gil)
{
    assert_first_charged(python_default(), "holding_the_gil", no_flags);
}

Test(workers, go_below_a_caller_that_polls_for_them)
{
    assert_first_charged(python_default(), "polling", no_flags);
}

Test(workers, need_no_stack_that_unwinds)
{
    struct process *target = start_pooled(python_default(), "in_assembly");
    assert_charged(RECORD_POOLED(target), target, "first", "in_assembly;\\[workers: pool.so\\]$");
}

Test(workers, of_openmp_are_named_by_the_code_that_they_run)
{
    const struct python *python = python_default();
    const char *library =
        extension_build(python, target_path("native/pool.c"), "pool", ARGS("-fopenmp"));
    struct process *target = START_TARGET(python, "record/pooled.py", "in_openmp", library);
    struct recording *recording = RECORD_POOLED(target);
    assert_charged(recording, target, "first", "first_of_team;\\[workers: (pool|libgomp).so");
    assert_sampled(recording, "first_of_team;\\[workers: pool.so\\]$", 30);
    assert_never_sampled(recording, "in_openmp;\\[workers");
}

Test(workers, carry_the_labels_of_their_caller)
{
    struct recording *recording = RECORD_POOLED(start_pooled(python_default(), "for_tenants"),
                                                "--label-from", "tenant=serve:tenant");
    assert_sampled(recording, "^tenant=ann;<module>;for_tenants;serve;" BELOW_FIRST "$", 150);
    assert_sampled(recording, "^tenant=bob;<module>;for_tenants;serve;" BELOW_FIRST "$", 150);
    assert_never_sampled(recording, "^<module>.*\\[workers: pool");
}

Test(workers, find_their_caller_among_many_threads)
{
    assert_first_charged(python_default(), "among_sleepers", no_flags);
}

static void assert_jobs_not_swapped(const struct recording *recording)
{
    assert_never_sampled(recording, "first;.*job_b|second;.*job_a");
}

Test(workers, keep_brief_calls_apart_and_spin_on_by_themselves)
{
    struct process *target = start_pooled(python_default(), "in_quick_succession");
    struct recording *recording = RECORD_POOLED(target, "--native");
    assert_charged(recording, target, "first", BELOW_FIRST ";.*serve;job_a");
    assert_charged(recording, target, "second", "second;\\[workers: pool.so\\];.*serve;job_b");
    assert_jobs_not_swapped(recording);
    assert_never_sampled(recording, "bystander;.*\\[workers|\\[native thread: pool\\];");
    assert_sampled(recording, "^\\[native thread: pool\\]$", 50);
}

TestKeyPythons(workers, in_the_background_are_charged_to_nobody)
{
    struct recording *recording = RECORD_POOLED(start_pooled(python, "in_the_background"));
    assert_sampled(recording, "^\\[native thread: background\\]$", 100);
    assert_never_sampled(recording, "\\[workers: (pool|other)");
}

Test(workers, busy_with_a_job_that_nobody_awaits_are_not_charged_to_a_later_call)
{
    struct recording *recording =
        RECORD_POOLED(start_pooled(python_default(), "beside_an_earlier_job"));
    assert_sampled(recording, "^\\[native thread: pool\\]$", 80);
    assert_never_sampled(recording, "latecomer;\\[workers");
}

Test(workers, of_two_libraries_go_each_to_its_caller)
{
    struct process *target = start_pooled(python_default(), "two_libraries");
    struct recording *recording = RECORD_POOLED(target);
    assert_charged(recording, target, "first", BELOW_FIRST "$");
    assert_charged(recording, target, "second", "second;\\[workers: other.so\\]$");
    assert_never_sampled(recording, "second;\\[workers: pool|first;\\[workers: other|burn;\\[work");
}

Test(workers, stay_by_themselves_while_their_library_has_two_callers)
{
    struct process *target = start_pooled(python_default(), "one_library");
    struct recording *recording = RECORD_POOLED(target, "--native-all");
    assert_sampled(recording, "^\\[native thread: pool\\];.*job_a", 150);
    assert_charged(recording, target, "second", "second;\\[workers: pool.so\\];.*job_b");
    assert_jobs_not_swapped(recording);
}

TestKeyPythons(workers, are_not_given_away_while_their_caller_is_called_back)
{
    struct recording *recording =
        RECORD_POOLED(start_pooled(python, "calling_back"), "--native-all");
    assert_sampled(recording, "^\\[native thread: pool\\];.*job_a", 150);
    assert_never_sampled(recording, "(second|callback);.*job_a");
}

Test(workers, go_below_a_wait_in_another_library_only_of_their_package)
{
    struct recording *recording =
        RECORD_POOLED(start_pooled(python_default(), "through_a_binding"));
    assert_sampled(recording, "await_in_package;\\[workers: pool.so\\]$", 235);
    assert_sampled(recording, "^\\[native thread: pool\\]$", 150);
    /* Submitting is a call into the pool's own library, which may lose its CPU to the workers.
     * So is each brief poll of the wait, which is why a few of its 200 samples may be below it. */
    int line = line_with("record/pooled.py", "job_b, ctypes.c_double(0.1))") + 1;
    assert_between(folded_count(recording->folded, textf("pooled.py:%d);[workers", line)), 0, 20);
}

Test(workers, keep_their_own_thread_and_count_by_the_clock_too)
{
    struct recording *recording =
        assert_first_charged(python_default(), "waiting", ARGS("--threads", "--states"));
    assert_sampled(recording, "^thread.*: pool;<module>;waiting;" BELOW_FIRST "$", 100);
    assert_sampled(recording, "^thread.*MainThread;<module>;waiting;first;\\[lock\\]$", 100);
    assert_never_sampled(recording, "MainThread.*\\[workers");
}

static void assert_by_themselves(const char *const flags[])
{
    struct recording *recording = record_target(start_pooled(python_default(), "waiting"), flags);
    assert_sampled(recording, "^\\[native thread: pool\\]$", 100);
    assert_never_sampled(recording, "\\[workers");
}

Test(workers, stay_by_themselves_when_polled)
{
    assert_by_themselves(ARGS("--sampler", "poll"));
}

Test(workers, stay_by_themselves_on_request)
{
    assert_by_themselves(ARGS("--no-workers"));
}

#define THREAD_CHURN                                                                               \
    "import threading\n"                                                                           \
    "for _ in range(150):\n"                                                                       \
    "    thread = threading.Thread(target=sum, args=[range(200000)])\n"                            \
    "    thread.start(); thread.join()\n"

Test(workers, are_not_sought_for_python_threads_that_start_and_end)
{
    const char *script = scratch_write("churn.py", THREAD_CHURN);
    struct recording *recording = recording_finish(
        START_RECORDING("-v", "-r", "10000", "--", python_default()->path, script));
    assert_sampled(recording, "^\\[native thread", 5);
    assert_lacks(recording->pybpf->err, "whose callers are sought");
}
