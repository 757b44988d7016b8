/* `pybpf gil`, on threads whose dealings with the GIL are known. */
#include "proc/thread.h"
#include "support/dump.h"
#include "support/foremost.h"
#include "support/turns.h"

/* Five points. */
#define assert_share(value, expected) assert_between(value, (expected)-0.05, (expected) + 0.05)

#define RUN_GIL(target, ...)                                                                       \
    run_gil(ARGS(pybpf_path(), "gil", "-p", (target)->pid_text, __VA_ARGS__))
#define STUDY(target, seconds) study(RUN_GIL(target, "--json", "-d", seconds), "bpf")

/* Or a target would spin while its pybpf waits for a turn. */
TestSuite(gil, .init = turn_alone);

/* The answers are known only for threads that get a CPU when they want one. */
static struct process *start_case(const struct python *python, const char *name)
{
    require_bpf();
    return python_start_target(python, ARGS("gil_cases.py", name), foremost_target());
}

static struct process *run_gil(const char *const argv[])
{
    struct process *pybpf = process_wait(process_start(argv, foremost_pybpf()));
    assert_status(pybpf, 0);
    return pybpf;
}

static json_t *parse(const char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    cr_assert(json, "not JSON:\n%.4000s", text);
    return json;
}

static json_t *study(const struct process *pybpf, const char *sampler)
{
    json_t *report = parse(pybpf->out);
    cr_assert_str_eq(text_at(report, "sampler"), sampler);
    return report;
}

static double number_at(json_t *object, const char *key)
{
    cr_assert(json_is_number(json_object_get(object, key)), "no number at %s", key);
    return json_number_value(json_object_get(object, key));
}

static json_t *thread_named(json_t *report, const char *name)
{
    size_t i;
    json_t *thread;
    json_array_foreach(json_object_get(report, "threads"), i, thread)
    {
        if (text_equal(text_at(thread, "name"), name))
            return thread;
    }
    cr_assert_fail("no thread %s in %s", name, json_dumps(report, 0));
    return NULL;
}

static double share(json_t *report, const char *name, const char *key)
{
    return number_at(thread_named(report, name), key) / number_at(report, "seconds");
}

/* The time of those holders or waiters whose stack contains `part`. Also checks their order. */
static double seconds_in(json_t *report, const char *side, const char *part)
{
    double sum = 0, before = 1e9;
    size_t i;
    json_t *entry;
    json_array_foreach(json_object_get(report, side), i, entry)
    {
        double seconds = number_at(entry, "seconds");
        cr_assert_leq(seconds, before);
        before = seconds;
        sum += strstr(keep(json_dumps(json_object_get(entry, "stack"), 0)), part) ? seconds : 0;
    }
    return sum;
}

static const char *first_leaf(json_t *report, const char *side)
{
    json_t *stack = json_object_get(json_array_get(json_object_get(report, side), 0), "stack");
    cr_assert_gt(json_array_size(stack), 0);
    return json_string_value(json_array_get(stack, json_array_size(stack) - 1));
}

static double run_time_of_spinner(json_t *report, int number)
{
    json_t *thread = thread_named(report, textf("spinner-%d", number));
    struct thread_counts counts;
    cr_assert(thread_read_counts((pid_t)number_at(thread, "pid"), (pid_t)number_at(thread, "tid"),
                                 NULL, &counts));
    return (double)counts.run_time;
}

/* The GIL is only roughly fair, so the kernel's clocks say what each one's quarter came to. */
Test(gil, each_of_four_spinners_holds_a_quarter_and_waits_for_the_rest)
{
    json_t *report = STUDY(start_case(python_default(), "spinners"), "5");
    double ran[4], total = 0;
    for (int i = 0; i < 4; i++)
        total += ran[i] = run_time_of_spinner(report, i);
    for (int i = 0; i < 4; i++) {
        const char *name = textf("spinner-%d", i);
        assert_between(ran[i] / total, 0.125, 0.375);
        assert_share(share(report, name, "held_s"), ran[i] / total);
        assert_share(share(report, name, "waited_s"), 1 - ran[i] / total);
        assert_share(share(report, name, "released_s"), 0);
    }
    assert_share(share(report, "MainThread", "released_s"), 1);
    cr_assert_str_eq(text_at(report, "verdict"), "gil_bound");
    double waited = seconds_in(report, "waiters", "");
    assert_between(seconds_in(report, "holders", "") / waited, 0.999, 1.001);
}

/* The GIL is not fair over so short a time, so the shares are averaged. */
TestKeyPythons(gil, four_spinners_share_one_gil)
{
    json_t *report = STUDY(start_case(python, "spinners"), "1");
    double held = 0, waited = 0;
    for (int i = 0; i < 4; i++) {
        held += share(report, textf("spinner-%d", i), "held_s") / 4;
        waited += share(report, textf("spinner-%d", i), "waited_s") / 4;
    }
    assert_share(held, 0.25);
    assert_share(waited, 0.75);
}

Test(gil, hashing_threads_hardly_wait)
{
    require_bpf();
    json_t *report = STUDY(START_TARGET(python_default(), "gil_cases.py", "hashers"), "2");
    for (int i = 0; i < 2; i++) {
        assert_share(share(report, textf("hasher-%d", i), "waited_s"), 0);
        assert_share(share(report, textf("hasher-%d", i), "held_s"), 0);
    }
    cr_assert_str_eq(text_at(report, "verdict"), "not_gil_bound");
}

TEST_ON(GIL_PYTHONS, gil, a_thread_blocked_on_a_lock_is_not_waiting_for_the_gil)
{
    json_t *report = STUDY(start_case(python, "locked"), "0.5");
    assert_share(share(report, "locked", "released_s"), 1);
    cr_assert_eq(number_at(thread_named(report, "locked"), "waits"), 0);
    cr_assert_eq(seconds_in(report, "waiters", "take ("), 0);
}

/* Over twenty calls, so that one late wake-up decides nothing. */
#define TWENTY_CALLS "3"

static void assert_two_thirds_are_charged_to_the_long_call(json_t *report)
{
    assert_contains(first_leaf(report, "holders"), "long_call (gil_cases.py:");
    double held = share(report, "hog", "held_s");
    assert_share(held, 2.0 / 3);
    assert_share(share(report, "napper", "waited_s"), held);
    assert_share(seconds_in(report, "holders", "long_call") / number_at(report, "seconds"), held);
}

/* Each call is twenty of the waiter's 5 ms sleeps, and must count as one wait. */
TEST_ON(GIL_PYTHONS, gil, waits_are_timed_and_charged_to_a_long_call)
{
    json_t *report = STUDY(start_case(python, "long_calls"), TWENTY_CALLS);
    json_t *napper = thread_named(report, "napper");
    assert_contains(first_leaf(report, "waiters"), "nap (gil_cases.py:");
    assert_between(number_at(napper, "wait_max_s"), 0.09, number_at(napper, "waited_s") + 0.01);
    assert_between(number_at(napper, "waits"), 1, number_at(napper, "waited_s") / 0.01);
    assert_two_thirds_are_charged_to_the_long_call(report);
}

Test(gil, a_long_call_comes_before_a_spinner)
{
    json_t *report = STUDY(start_case(python_default(), "long_calls_beside_spinner"), "1.5");
    assert_contains(first_leaf(report, "holders"), "long_call (gil_cases.py:");
    cr_assert_gt(seconds_in(report, "holders", "spin ("), 0);
}

Test(gil, a_wait_behind_a_spinner_lasts_one_switch_interval)
{
    json_t *napper = thread_named(STUDY(start_case(python_default(), "convoy"), "1"), "napper");
    assert_between(number_at(napper, "wait_median_s"), 0.0049, 0.009);
    assert_between(number_at(napper, "wait_p99_s"), number_at(napper, "wait_median_s"),
                   number_at(napper, "wait_max_s"));
}

static void assert_interpreters_are_kept_apart(const char *python)
{
    require_bpf();
    struct process *target = START_TARGET(python_require(python), "gil_cases.py", "interpreters");
    process_wait_for(target, "isolated");
    json_t *report = STUDY(target, "1");
    cr_assert_eq(json_array_size(json_object_get(report, "gils")), 2);
    cr_assert_eq(number_at(thread_named(report, "isolated"), "interpreter"), 1);
    cr_assert_eq(number_at(thread_named(report, "napper"), "interpreter"), 0);
    assert_share(share(report, "isolated", "held_s"), 1);
    assert_contains(first_leaf(report, "holders"), "long_call");
    cr_assert_eq(seconds_in(report, "holders", "spin_alone"), 0);
}

Test(gil, keeps_interpreters_apart_3_12)
{
    assert_interpreters_are_kept_apart("3.12");
}

Test(gil, keeps_interpreters_apart_3_15)
{
    assert_interpreters_are_kept_apart("3.15");
}

Test(gil, says_that_a_free_threaded_build_has_none)
{
    require_bpf();
    struct process *target = START_TARGET(python_require("3.14t"), "gil_cases.py", "long_calls");
    assert_contains(RUN_GIL(target, "-d", "0.3")->out, "This process has no GIL");
    json_t *report = STUDY(target, "0.3");
    cr_assert_str_eq(text_at(report, "verdict"), "no_gil");
    cr_assert_eq(share(report, "hog", "held_s") + share(report, "napper", "waited_s"), 0);
}

Test(gil, gives_sampled_shares_without_bpf)
{
    struct process *target = start_case(python_default(), "long_calls");
    json_t *report =
        study(RUN_GIL(target, "--json", "-d", TWENTY_CALLS, "--sampler", "poll"), "poll");
    assert_two_thirds_are_charged_to_the_long_call(report);
    cr_assert(json_is_null(json_object_get(thread_named(report, "napper"), "waits")));
    assert_contains(RUN_GIL(target, "-d", "0.1", "--sampler", "poll")->out, "needs BPF");
}

Test(gil, writes_either_sides_profile_beside_the_report)
{
    struct process *target = start_case(python_default(), "long_calls");
    const char *path = scratch_path("holders");
    const char *report = RUN_GIL(target, "-d", "0.6", "-f", "raw", "-o", path)->out;
    assert_contains(report, "This process is ");
    assert_contains(report, "Look first at long_call (gil_cases.py:");
    const struct folded *holders = folded_parse(file_read(path, NULL));
    cr_assert_gt(folded_count(holders, "long_call"), holders->total / 2);

    const struct folded *waiters =
        folded_parse(RUN_GIL(target, "-d", "0.6", "-f", "raw", "--waiters")->out);
    cr_assert_gt(folded_count(waiters, "nap ("), waiters->total / 2);
}

Test(gil, writes_a_timeline_of_states_and_stacks)
{
    struct process *target = start_case(python_default(), "long_calls");
    const char *trace = RUN_GIL(target, "-d", "0.6", "-f", "chrometrace")->out;
    parse(trace);
    const char *const *names =
        ARGS("napper (state)", "holding the GIL", "waiting for the GIL", "sleeping", "long_call");
    for (; *names; names++)
        assert_contains(trace, textf("\"name\":\"%s\"", *names));
}

Test(gil, launches_a_command_and_gives_its_status)
{
    require_bpf();
    const char *path = scratch_path("report.json");
    const char *program = "import time\nwhile time.process_time() < 0.3: pass\nexit(7)";
    assert_status(
        RUN_PYBPF("gil", "--json", "-o", path, "--", python_default()->path, "-c", program), 7);
    json_t *gils = json_object_get(parse(file_read(path, NULL)), "gils");
    cr_assert_gt(number_at(json_array_get(gils, 0), "held_s"), 0);
}

Test(gil, refuses_outputs_that_make_no_sense)
{
    assert_refused(RUN_PYBPF("gil", "--json", "-f", "raw", "true"), 2, "both write");
    assert_refused(RUN_PYBPF("gil", "--waiters", "true"), 2, "add -o");
}

Test(gil, keeps_odd_names_as_text)
{
    require_bpf();
    const char *code = "import os, threading\ndef spin():\n    while True: pass\n"
                       "name = 'a;\"\\n\\x1b[2J\\U0001f40d\\ud800z'\n"
                       "spin.__code__ = spin.__code__.replace(co_qualname=name, co_filename=name)\n"
                       "threading.Thread(target=spin, name=name).start()\n"
                       "os.write(1, b'ready')\nspin()";
    struct process *target = START(python_default()->path, "-c", code);
    process_wait_for(target, "ready");
    const char *text = RUN_GIL(target, "-d", "0.3")->out;
    assert_contains(text, "a;\"\\n\\x1b[2J🐍");
    assert_lacks(text, "\x1b");
    cr_assert(utf8_is_clean(text, strlen(text)));
    assert_contains(json_dumps(STUDY(target, "0.3"), 0), "a;\\\"\\n\\u001B[2J🐍");
}
