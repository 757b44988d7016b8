/* Time with no Python frame, time that is left out, and ticks that are dear. */
#include <math.h>
#include <signal.h>

#include <jansson.h>

#include "support/apart.h"
#include "support/foremost.h"
#include "support/native.h"
#include "support/recording.h"
#include "support/test.h"

static struct process *start_with_workers(const char *scenario)
{
    const char *library =
        extension_build(python_default(), target_path("native/workers.c"), "workers", NULL);
    return START_TARGET(python_default(), "record/frameless.py", scenario, library);
}

static long count_left_out(const char *messages, const char *why)
{
    assert_contains(messages, why);
    const char *start = strstr(messages, why);
    while (start[-1] != '(' && start[-2] != ',')
        start--;
    return strtol(start, NULL, 10);
}

static void let_it_work(struct process *target)
{
    process_send(target, "\n");
    process_wait_for(target, "done");
}

static void assert_workers_named(const char *flags)
{
    struct process *target = start_with_workers("staying");
    struct recording *recording = START_RECORDING(flags, "-r", "1000", "-p", target->pid_text);
    let_it_work(target);
    process_stop(recording->pybpf, SIGINT);
    recording_finish(recording);
    assert_sampled(recording, "cruncher;(.native thread: cruncher|.*;.workers: workers.so).$", 360);
    assert_never_sampled(recording, "idler");
}

Test(record_frameless, native_threads_count_by_default_and_have_their_names)
{
    assert_workers_named("-t");
}

Test(record_frameless, by_the_clock_native_threads_count_unless_they_sleep)
{
    assert_workers_named("-ti");
}

Test(record_frameless, dump_names_native_threads)
{
    struct process *target = start_with_workers("delegating");
    assert_contains(RUN_PYBPF("dump", "--native-all", "-p", target->pid_text)->out, ": \"idler\"");
}

Test(record_frameless, thread_selects_a_native_thread_and_says_what_it_left_out)
{
    struct recording *recording = RECORD(start_with_workers("delegating"), "--thread", "cruncher");
    double excused = recording_excused(recording);
    assert_between(recording->summary.kept, 370 - excused, 430);
    assert_between(count_left_out(recording->pybpf->err, " of other threads"), MAX(80 - excused, 1),
                   160);
}

Test(record_frameless, gil_says_what_it_left_out)
{
    struct recording *recording = RECORD(start_with_workers("delegating"), "--gil");
    assert_never_sampled(recording, "cruncher");
    assert_between(count_left_out(recording->pybpf->err, " without the GIL"),
                   370 - recording_excused(recording), 440);
}

Test(record_frameless, the_py_spy_link_says_what_it_left_out)
{
    require_bpf();
    struct process *target = start_with_workers("delegating");
    struct process *link =
        START_SCRIPT("py-spy record -r 1000 -f raw -o out.raw -p %d 2>&1", target->pid);
    process_wait_for(link, SAMPLING_BEGAN);
    process_wait(target);
    assert_status(process_wait(link), 0);
    struct summary summary = summary_parse(link->out);
    cr_assert_str_eq(summary.sampler, "bpf");
    assert_lacks(file_read(scratch_path("out.raw"), NULL), "[");
    assert_between(count_left_out(link->out, " with no Python frame"),
                   370 - summary_excused(&summary), 460);
}

Test(record_frameless, a_program_that_is_not_python_is_left_out_of_a_profile_of_the_gil)
{
    const char *code = "import os; os.system('i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done')\n"
                       "print('used', sum(os.times()[2:4]))";
    struct recording *recording = recording_finish(
        START_RECORDING("-s", "-g", "-r", "1000", "--", python_default()->path, "-c", code));
    double used = 1000 * number_after(recording->pybpf->out, "used ");
    assert_between(count_left_out(recording->pybpf->err, " of programs that showed no Python"),
                   0.9 * used - 25, 1.1 * used + 25);
}

Test(record_frameless, top_counts_native_threads_as_active)
{
    require_bpf();
    struct process *target = start_with_workers("staying");
    struct process *top =
        START_PYBPF("top", "--batch", "1000", "--delay", "0.1", "-p", target->pid_text);
    process_wait_for(top, "Active");
    let_it_work(target);
    process_wait_for(top, "[workers: workers.so]");
    assert_status(process_stop(top, SIGINT), 0);
    assert_lacks(top->out, "idler");
}

Test(record_frameless, top_and_the_drop_ins_say_what_they_leave_out)
{
    require_bpf();
    const char *library =
        extension_build(python_default(), target_path("native/workers.c"), "workers", NULL);
    const char *job =
        textf("$PY %s delegating %s </dev/null", target_path("record/frameless.py"), library);
    assert_contains(RUN_SCRIPT("py-spy top -- %s", job)->out, "[native thread: cruncher]");
    assert_contains(RUN_SCRIPT("pybpf top --thread MainThread -- %s", job)->out, " left out)\n");
    assert_contains(RUN_SCRIPT("pyflame -x -t %s", job)->err, " left out (");
}

Test(record_frameless, gil_lists_a_c_thread_that_waits)
{
    require_bpf();
    struct process *target = start_with_workers("feeding");
    struct process *gil = START_PYBPF("gil", "--json", "-p", target->pid_text);
    process_wait_for(gil, SAMPLING_BEGAN);
    process_wait(target);
    assert_status(process_wait(gil), 0);
    json_t *report = json_loads(gil->out, 0, NULL);
    const char *sampler, *name, *frame;
    double waited, released;
    cr_assert_eq(json_unpack(report, "{s:s, s:[{s:s, s:F, s:F}], s:[{s:[s]}]}", "sampler", &sampler,
                             "threads", "name", &name, "waited_s", &waited, "released_s", &released,
                             "waiters", "stack", &frame),
                 0, "%s", gil->out);
    cr_assert_str_eq(sampler, "bpf");
    cr_assert_str_eq(name, "feeder");
    cr_assert_str_eq(frame, "[native thread: feeder]");
    double truth = number_after(target->out, "waited ");
    assert_between(waited, 0.9 * truth - 0.1, 1.05 * truth + 0.05);
    cr_assert_geq(waited + released, 0.97 * number_after(target->out, " of "));
    json_decref(report);
}

/* Under a shell that reports the CPU time that it used in all. */
static struct recording *record_timed(const struct python *python, const char *scenario,
                                      const char *sampler)
{
    const char *script = textf("TIMEFORMAT='used %%3U %%3S'; time %s %s %s", python->path,
                               target_path("record/frameless.py"), scenario);
    const char *const *flags = ARGS("--sampler", sampler, "-s", "-r", "1000", "--");
    const char *const *command = ARGS("bash", "-c", script);
    /* A poller that waits for a CPU misses an exit, and rightly counts it as lost. */
    bool polls = text_equal(sampler, "poll");
    if (polls)
        command = words_join(ARGS("chrt", "--other", "0"), command);
    return recording_finish_with(
        recording_start(words_join(flags, command), polls ? foremost_pybpf() : NULL), sampler);
}

static double ticks_used(const struct recording *recording)
{
    double user, system;
    assert_contains(recording->pybpf->err, "used ");
    cr_assert_eq(sscanf(strstr(recording->pybpf->err, "used "), "used %lf %lf", &user, &system), 2);
    return 1000 * (user + system);
}

static void assert_ending_counted(const struct folded *folded, double ending)
{
    cr_assert_gt(ending, 10);
    assert_between(folded_count(folded, ";[interpreter exit]"), 0.6 * ending - 5,
                   1.1 * ending + 4 * sqrt(ending));
}

static void assert_exit_counted(const struct recording *recording)
{
    double used = ticks_used(recording);
    assert_ending_counted(recording->folded,
                          used - 1000 * number_after(recording->pybpf->out, "ends at "));
    assert_between(recording->summary.kept + recording->summary.lost, 0.97 * used - 4,
                   1.03 * used + 4);
}

TestEachPython(record_frameless, start_and_exit_have_their_own_frames)
{
    struct recording *recording = record_timed(python, "much_to_finalise", "bpf");
    assert_exit_counted(recording);
    assert_sampled(recording, ";\\[interpreter start\\]$", 1);
    assert_between(folded_count(recording->folded, "[native thread"), 0, 2);
}

Test(record_frameless, the_kernels_freeing_of_a_process_counts_as_its_exit)
{
    assert_exit_counted(record_timed(python_default(), "much_to_unmap </dev/null", "bpf"));
}

/* Its clock goes with it, which can be just after it was seen dead. Here no clock can be read. */
Test(record_frameless, so_it_does_when_reaped_before_its_clock_is_read)
{
    require_bpf();
    struct process *run =
        START(require_tool("strace"), "-o", scratch_path("calls"), "--trace=clock_getres",
              "--inject=clock_getres:error=EINVAL", pybpf_path(), "record", "--sampler", "bpf",
              "-s", "-v", "-r", "1000", "-f", "raw", "-o", scratch_path("profile"), "--",
              python_default()->path, target_path("record/frameless.py"), "reaped_late");
    /* Shared timers, as there are after a fork, would tick through the exit. */
    process_wait_for(run, "ready\n");
    wait_until(!process_is_alive(run) || count_occurrences(run->err, "has its own timers") >
                                             count_occurrences(run->err, "timers are shared"));
    assert_status(process_wait(run), 0);
    assert_contains(file_read(scratch_path("calls"), NULL), "(INJECTED)");
    double ending = 1000 * (number_after(run->out, "used ") - number_after(run->out, "ends at "));
    assert_ending_counted(folded_parse(file_read(scratch_path("profile"), NULL)), ending);
}

Test(record_frameless, so_it_does_when_polling)
{
    assert_exit_counted(record_timed(python_default(), "much_to_unmap </dev/null", "poll"));
}

/* There the target's clock moves only at the scheduler's ticks, which are fewer than the looks. */
Test(record_frameless, and_when_polling_from_another_cpu)
{
    require_two_cpus();
    struct process *target =
        start_apart(python_default(), ARGS("record/frameless.py", "much_to_unmap"));
    struct recording *recording = record_apart(target, ARGS("--sampler", "poll", "-r", "1000"));
    process_send(target, "\n");
    recording_finish_with(recording, "poll");
    long ending = folded_count(recording->folded, "[interpreter exit]");
    cr_assert_gt(ending, recording->summary.lost, "%s", recording->pybpf->err);
}

Test(record_frameless, a_large_share_of_system_time_is_stated)
{
    const char *said =
        RECORD(START_TARGET(python_default(), "record/frameless.py", "in_kernel"))->pybpf->err;
    assert_contains(said, "% of the profiled CPU time was system time");
    assert_between(number_after(said, "s of CPU; "), 80, 100);
    said = RECORD(START_TARGET(python_default(), "record/deep.py", "1", "0.5"))->pybpf->err;
    assert_lacks(said, "system time");
}

/* Shallow enough to be safe on any host. The guests go further. */
Test(record_frameless, dear_ticks_lower_the_rate_and_keep_the_shares)
{
    struct process *target =
        START_TARGET(python_require("3.10"), "record/shares.py", "deep_and_shallow");
    struct recording *recording = RECORD(target, "-r", "20000", "-v");
    assert_contains(recording->pybpf->err, "so the rate is lowered to ");
    assert_contains(recording->pybpf->err, "; slowed down to ");
    assert_contains(recording->pybpf->err, " lost as the kernel skipped ticks");
    const char *err = recording->pybpf->err, *taken = strstr(err, " snapshots were taken");
    cr_assert(taken, "%s", err);
    assert_between(strtol(memrchr(err, ' ', taken - err), NULL, 10), 1,
                   0.9 * recording->summary.kept);
    double due = 20000 * number_after(target->out, "deep "), excused = recording_excused(recording);
    assert_between(folded_count(recording->folded, ";deep ("), 0.92 * due - excused, 1.08 * due);
    due = 20000 * number_after(target->out, "shallow ");
    assert_between(folded_count(recording->folded, ";shallow ("), 0.92 * due - excused, 1.08 * due);
}
