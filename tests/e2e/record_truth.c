/* Every reported stack is one that the thread was in, and the shares of time are right. */
#include <fnmatch.h>
#include <math.h>
#include <sched.h>

#include "base/interner.h"
#include "support/apart.h"
#include "support/foremost.h"
#include "support/recording.h"
#include "support/test.h"

#define UNREADABLE "[unreadable]"
#define UNKNOWN "[unknown]"
#define CHANGING "[changing]"

/* A stack as the target lists them: Python's frames alone, less the innermost line. */
static const char *as_listed(const char *stack, bool native)
{
    char *listed = keep(xcalloc(strlen(stack) + 1, 1)), *end = listed, *innermost = listed;
    for (char *rest = textf("%s", stack), *frame; (frame = strsep(&rest, ";"));) {
        if (!rest && text_equal(frame, CHANGING))
            break;
        if (native && !strstr(frame, ".py:") && !text_equal(frame, UNKNOWN) &&
            !text_equal(frame, UNREADABLE))
            continue;
        innermost = end == listed ? end : stpcpy(end, ";");
        end = stpcpy(innermost, frame);
    }
    innermost[strcspn(innermost, ":)")] = '\0';
    return listed;
}

/* Whether the target lists a stack that differs from this one only where this one has a marker. */
static bool is_listed_but_for_gaps(const char *stack, const struct process *target)
{
    char *pattern = keep(xcalloc(strlen(stack) + 1, 1)), *end = pattern;
    for (char *rest = textf("%s", stack), *frame; (frame = strsep(&rest, ";"));) {
        if (end > pattern)
            end = stpcpy(end, ";");
        if (text_equal(frame, UNREADABLE))
            end = stpcpy(end, "*");
        else
            end = stpcpy(end, text_equal(frame, UNKNOWN) ? "+([!;])" : frame);
    }
    for (char *rest = textf("%s", target->out), *line; (line = strsep(&rest, "\n"));) {
        if (fnmatch(pattern, line, FNM_EXTMATCH) == 0)
            return true;
    }
    return false;
}

static void assert_all_possible(const struct recording *recording, const struct process *target)
{
    bool native = strstr(recording->pybpf->command, " --native");
    bool idle = strstr(recording->pybpf->command, " --idle");
    struct interner possible = {0};
    for (char *rest = textf("%s", target->out), *line; (line = strsep(&rest, "\n"));)
        interner_add(&possible, line, strlen(line));
    long gaps = 0, frameless = 0;
    array_each(stack, recording->folded->stacks) {
        if (text_starts_with(stack->text, "[native thread: "))
            frameless += stack->count;
        if (text_starts_with(stack->text, "[native thread: ") ||
            text_equal(stack->text, "[interpreter exit]"))
            continue;
        const char *listed = as_listed(stack->text, native);
        if (interner_find(&possible, listed, strlen(listed), &(uint32_t){0}))
            continue;
        cr_assert(is_listed_but_for_gaps(listed, target), "impossible stack, %ld times: %.3000s",
                  stack->count, stack->text);
        /* Under generator.throw(), a thread that waits has no link to the outer frames. */
        bool waits_under_throw = idle && text_starts_with(listed, UNREADABLE ";throw_");
        if (!waits_under_throw || strstr(listed, UNKNOWN))
            gaps += stack->count;
    }
    interner_free(&possible);
    assert_gaps_explained(recording, gaps);
    /* The second thread has no frame as it starts and ends. It may wait for long then. */
    if (!idle)
        assert_between(frameless, 0, recording->summary.kept / 200.0 + 2);
}

static void assert_every_family_sampled(const struct recording *recording, int version)
{
    static const char *const families[] = {"call",      "long",     "callback", "init",     "raise",
                                           "generator", "delegate", "throw",    "coroutine"};
    size_t count = version < 300 ? 6 : COUNT_OF(families);
    for (size_t i = 0; i < count; i++)
        cr_assert(folded_count(recording->folded, textf("(%s_a.py:", families[i])) > 0,
                  "no sample of %s", families[i]);
    assert_sampled(recording, "^<module>;main;work;", 10);
    assert_sampled(recording, "^work;", 10);
}

/* docs/record.md says which releases are caught mid-change, and how often. */
#define MID_CHANGE_PYTHONS(X, ...) X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_12, __VA_ARGS__)

static bool is_caught_mid_change(const struct python *python)
{
    return python->version == 309 || python->version == 311 || python->version == 312;
}

/* 2.5%, or next to nothing, and four standard deviations of such a count. With --idle, a thread's
 * few waits for a CPU may all go uncopied, and are then counted as overrun. */
static void assert_few_lost(const struct recording *recording, const struct python *python)
{
    const struct summary *summary = &recording->summary;
    double all = (double)(summary->kept + summary->lost);
    double most = (is_caught_mid_change(python) ? 0.025 : 0.001) * all;
    if (strstr(recording->pybpf->command, " --idle"))
        most += MIN(summary->overrun, 0.02 * all);
    cr_assert_leq(summary->lost, most + 4 * sqrt(most), "%s", recording->pybpf->err);
}

static struct recording *record_families(const struct python *python,
                                         const struct process_options *options,
                                         const char *const flags[])
{
    /* Before 3.7 the target's two threads share one CPU clock. */
    const char *seconds = python->version < 307 ? "2" : "1";
    struct process *target =
        python_start_target(python, ARGS("record/families.py", seconds), options);
    struct recording *recording = record_target(target, words_join(ARGS("--bare-names"), flags));
    assert_all_possible(recording, target);
    assert_every_family_sampled(recording, python->version);
    return recording;
}

TestEachPython(record_truth, no_stack_is_torn)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "20000"));
    assert_between(recording->summary.kept, 5000, 40000);
    assert_few_lost(recording, python);
}

TEST_ON(JIT_PYTHONS, record_truth, no_stack_is_torn_under_the_jit)
{
    assert_few_lost(record_families(python, &with_jit, ARGS("-r", "20000")), python);
}

TestEachPython(record_truth, no_stack_is_torn_with_native_frames)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "5000", "--native"));
    assert_between(recording->summary.kept, 2500, 10000);
    assert_few_lost(recording, python);
}

/* A thread that is preempted mid-change loses all the time until it runs again, so what those
 * releases lose depends on the load. The next test bounds it. */
TestEachPython(record_truth, no_stack_is_torn_with_idle_threads)
{
    struct recording *recording = record_families(python, NULL, ARGS("-r", "5000", "--idle"));
    cr_assert_geq(recording->summary.kept, 4500);
    if (!is_caught_mid_change(python))
        assert_few_lost(recording, python);
}

TEST_ON(MID_CHANGE_PYTHONS, record_truth, idle_threads_lose_no_more_unless_preempted)
{
    require_bpf();
    assert_few_lost(record_families(python, foremost_target(), ARGS("-r", "5000", "--idle")),
                    python);
}

TestFrameDesigns(record_truth, no_stack_is_torn_when_blocking)
{
    struct process *target = START_TARGET(python, "record/families.py", "0.6", "stay");
    struct recording *recording = RECORD(target, "-r", "2000", "--bare-names", "--blocking");
    assert_all_possible(recording, target);
    assert_sampled(recording, ";every_chain;", 20);
}

TestFrameDesigns(record_truth, no_stack_is_torn_when_polling)
{
    struct process *target = start_apart(python, ARGS("record/families.py", "0.6", "stay"));
    /* In real time, one thread would starve the other while that is next for the lock on memory. */
    cr_assert_eq(sched_setscheduler(target->pid, SCHED_OTHER, &(struct sched_param){0}), 0);
    setpriority(PRIO_PROCESS, target->pid, PRIO_MIN);
    struct recording *recording =
        record_apart(target, ARGS("-r", "5000", "--bare-names", "--sampler", "poll"));
    process_wait(target);
    assert_all_possible(recording_finish_with(recording, "poll"), target);
    assert_sampled(recording, "work;every_chain;", 100);
}

static double share_of(const struct recording *recording, const char *function)
{
    return (double)folded_count(recording->folded, textf(";%s (", function)) /
           recording->folded->total;
}

Test(record_truth, known_shares_come_out_right)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "unequal");
    struct recording *recording = RECORD(target, "-r", "5000");
    assert_between(share_of(recording, "large"), 0.55, 0.65);
    assert_between(share_of(recording, "medium"), 0.25, 0.35);
    assert_between(share_of(recording, "small"), 0.07, 0.13);
}

/* A fixed period would put every sample in the same one of the two functions. */
Test(record_truth, shares_stay_right_when_the_work_has_the_sampling_period)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "lockstep");
    struct recording *recording = RECORD(target, "-r", "997");
    assert_between(share_of(recording, "first_quarter"), 0.15, 0.35);
    assert_between(share_of(recording, "remainder"), 0.65, 0.85);
}

Test(record_truth, totals_agree_with_the_kernels_cpu_time)
{
    struct process *target = START_TARGET(python_default(), "record/shares.py", "half_asleep");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "5000");
    double before = pid_cpu_seconds(target->pid);
    process_send(target, "\n");
    process_wait_for(target, "done");
    double expected = (pid_cpu_seconds(target->pid) - before) * 5000;
    process_stop(recording->pybpf, SIGINT);
    assert_between(recording_finish(recording)->summary.kept / expected, 0.95, 1.05);
}

TestEachPython(record_truth, a_reused_address_never_takes_another_functions_name)
{
    struct process *target = START_TARGET(python, "record/lookalikes.py", "in_one_process");
    struct recording *recording = RECORD(target, "-r", "5000", "--bare-names");
    for (int kind = 0; kind < 7; kind++)
        assert_never_sampled(recording, textf("caller_%d;made_[^%d]", kind, kind));
    assert_never_sampled(recording, "caller_.;<module>|in_one_process;made_");
    assert_sampled(recording, "caller_.;made_.;burn", 10);
}

TestFrameDesigns(record_truth, a_reused_address_never_takes_another_files_name)
{
    struct process *target = START_TARGET(python, "record/lookalikes.py", "in_files");
    struct recording *recording = RECORD(target, "-r", "5000", "--full-filenames");
    for (int kind = 0; kind < 7; kind++) {
        const char *call = textf("caller_%d (<string>:1);<module> (/", kind);
        long own = folded_count(recording->folded, textf("%s%d/", call, kind));
        cr_assert_gt(own, 10);
        cr_assert_eq(own, folded_count(recording->folded, call));
    }
}

#define OWN_VERSION_NUMBERS(X, ...) X(3_13, __VA_ARGS__) X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__)

TEST_ON(OWN_VERSION_NUMBERS, record_truth, an_interpreter_never_takes_the_last_ones_names)
{
    struct recording *recording =
        RECORD(START_TARGET(python, "record/lookalikes.py", "in_interpreters"));
    /* Each burns 40 ms. Taken for the one before it, it would have no samples. */
    for (int kind = 0; kind < 7; kind++)
        assert_sampled(recording, textf(";made_%d;burn", kind), 10);
}
