/* A target with a page that never comes holds up neither pybpf nor the other targets. */
#include "proc/procfs.h"
#include "support/namespace.h"
#include "support/recording.h"
#include "support/test.h"

#define RATE 200
#define SET_ASIDE " is set aside"

/* `what` is the pointer that leads to the page. */
static struct process *start_stuck(const char *what)
{
    require_root();
    /* LeakSanitizer would wait for the worker that hangs. */
    setenv("LSAN_OPTIONS", "detect_leaks=0", true);
    return START_TARGET(python_default(), "record/stuck.py", what);
}

static size_t threads_in_a_page_fault(const struct process *pybpf)
{
    AUTO_ARRAY pid_t *tids = procfs_threads(pybpf->pid);
    size_t count = 0;
    array_each(tid, tids)
        count += pid_state(*tid) == 'D';
    return count;
}

static void freeze(const struct process *target)
{
    kill(target->pid, SIGSTOP);
    wait_until(pid_state(target->pid) == 'T');
}

static double samples_of(const struct recording *recording, const char *pattern)
{
    return (double)folded_count_matching(recording->folded, pattern);
}

static struct recording *record_both(const struct process *stuck, const struct process *sound,
                                     const char *const flags[])
{
    const char *const *common =
        ARGS("-p", stuck->pid_text, "-p", sound->pid_text, "-r", textf("%d", RATE));
    return recording_start(words_join(common, flags), NULL);
}

/* The sound target starts only once the other is set aside, and pybpf ends while it still is. */
static void assert_cpu_time_is_counted(const char *what, const char *const flags[])
{
    struct process *stuck = start_stuck(what);
    struct process *sound = START_TARGET(python_default(), "record/busy.py", "1");
    struct recording *recording = record_both(stuck, sound, flags);
    double before = pid_cpu_seconds(stuck->pid);
    process_send(stuck, "\n");
    process_wait_for(recording->pybpf, textf("process %d" SET_ASIDE, stuck->pid));
    assert_status(process_wait(sound), 0);
    freeze(stuck);
    double ticks = (pid_cpu_seconds(stuck->pid) - before) * RATE;
    cr_assert_geq(threads_in_a_page_fault(recording->pybpf), 1);
    process_stop(recording->pybpf, SIGTERM);

    struct summary summary = recording_finish_with(recording, sampler_for(flags))->summary;
    double sound_samples = samples_of(recording, "work;burn$");
    assert_between(sound_samples / RATE, 0.8, 1.15);
    assert_between(((double)(summary.kept + summary.lost) - sound_samples) / ticks, 0.85, 1.25);
    cr_assert_eq(count_occurrences(recording->pybpf->err, SET_ASIDE), 1);
}

Test(stuck_page, of_a_file_name_under_bpf)
{
    assert_cpu_time_is_counted("file_name", ARGS("--sampler", "bpf"));
}

Test(stuck_page, of_a_thread_name_under_bpf)
{
    assert_cpu_time_is_counted("thread_name", ARGS("-t"));
}

Test(stuck_page, of_the_thread_list_when_polling)
{
    assert_cpu_time_is_counted("thread_list", ARGS("--sampler", "poll"));
}

Test(stuck_page, of_a_file_name_when_blocking)
{
    assert_cpu_time_is_counted("file_name", ARGS("--blocking"));
}

/* Both of its threads sleep throughout, so only a second look can name them. */
static void assert_sleepers_are_lost_then_found(const char *const flags[])
{
    struct process *stuck = start_stuck("thread_list");
    struct process *sound = START_TARGET(python_default(), "record/busy.py", "0.5");
    struct recording *recording = record_both(stuck, sound, words_join(ARGS("--idle"), flags));
    process_wait_for(recording->pybpf, SET_ASIDE);
    uint64_t began = clock_now();
    assert_status(process_wait(sound), 0);
    double seconds_aside = (double)(clock_now() - began) / SECOND;
    kill(stuck->pid, SIGUSR1);
    wait_until(!threads_in_a_page_fault(recording->pybpf));
    process_send(stuck, "\n");
    wait_for_cpu(stuck->pid, 0.5);
    process_stop(recording->pybpf, SIGINT);

    struct summary summary = recording_finish_with(recording, sampler_for(flags))->summary;
    assert_contains(recording->pybpf->err, " unreadable");
    cr_assert_geq((double)summary.lost, 0.9 * 2 * seconds_aside * RATE);
    assert_sampled(recording, "work;burn$", 0.4 * RATE);
    assert_sampled(recording, ";doze$", 0.3 * RATE);
    assert_sampled(recording, "^<module>;spin$", 0.3 * RATE);
}

Test(stuck_page, loses_waiting_time_until_it_comes_under_bpf)
{
    assert_sleepers_are_lost_then_found(ARGS("--sampler", "bpf"));
}

Test(stuck_page, loses_waiting_time_until_it_comes_when_polling)
{
    assert_sleepers_are_lost_then_found(ARGS("--sampler", "poll"));
}

Test(stuck_page, is_no_longer_held_against_a_process_after_an_exec)
{
    struct process *target = start_stuck("file_name");
    struct recording *recording = START_RECORDING("-p", target->pid_text, "-r", "1000");
    process_send(target, "\n");
    process_wait_for(recording->pybpf, SET_ASIDE);
    kill(target->pid, SIGUSR2);
    process_wait_for(target, "ready\nready\n");
    wait_until(threads_in_a_page_fault(recording->pybpf) == 1);
    assert_status(process_wait(target), 0);
    assert_sampled(recording_finish(recording), "^<module>;work;burn$", 400);
}

Test(stuck_page, fails_a_dump_of_its_process_and_of_no_other)
{
    struct process *stuck = start_stuck("file_name");
    struct process *sound = START_TARGET(python_default(), "record/busy.py", "1");
    struct process *dump = RUN_PYBPF("dump", "-p", stuck->pid_text, "-p", sound->pid_text);
    assert_status(dump, 1);
    assert_contains(dump->out, "<module> (busy.py:");
    assert_contains(dump->out, "[its frames could not be read: a read of its process does not");
    assert_contains(dump->err, textf("the memory of process %d does not return", stuck->pid));
}

Test(stuck_page, leaves_the_rest_of_a_host_to_top)
{
    require_bpf();
    pid_namespace_enter();
    start_stuck("thread_list");
    start_spinning();
    struct process *top = RUN_PYBPF("top", "--all", "--batch", "2", "--delay", "0.5");
    assert_status(top, 0);
    assert_contains(top->err, SET_ASIDE);
    assert_contains(top->out, "burn");
}
