/* How a target ended, and where its threads were. tests/frameworks/deaths.c has real programs. */
#include "support/deaths.h"

#include <sys/utsname.h>

#include "support/recording.h"

static struct process *start_victim(const char *way, const char *argument)
{
    require_bpf();
    struct process *victim = START_VICTIM(python_default(), way, argument);
    wait_until_asleep(victim->pid);
    return victim;
}

static struct process *record_victim(struct process *victim, const char *const flags[],
                                     const struct process_options *options)
{
    const char *const *command = ARGS(pybpf_path(), "record", "--sampler=bpf", "-f", "raw", "-o",
                                      "-", "-p", victim->pid_text);
    struct process *pybpf = process_start(words_join(command, flags), options);
    process_wait_for(pybpf, SAMPLING_BEGAN);
    return pybpf;
}

TestKeyPythons(deaths, a_fault_shows_every_thread_and_the_culprit_first)
{
    require_bpf();
    struct process *victim = START_VICTIM(python, "fault");
    wait_until_asleep(victim->pid);
    struct process *watch = WATCH_DEATHS(victim);
    process_wait(victim);
    json_t *death = only_death(watch);
    const char *start = python->version < 300 ? "__bootstrap;__bootstrap_inner;run"
                                              : "_bootstrap;_bootstrap_inner;run";
    assert_text(death_cause(death), "SIGSEGV");
    cr_assert_eq(death_thread_count(death), 3);
    assert_text(death_thread(death, 0), "*crasher: %s;crash;touch_nothing;string_at", start);
    assert_text(death_thread(death, 1), "MainThread: <module>;fault");
    assert_text(death_thread(death, 2), "dozer: %s;doze", start);
    assert_text(text_at(death, "missing"), "%s", "");
}

Test(deaths, a_recording_tells_of_one_whatever_it_leaves_out)
{
    struct process *victim = start_victim("wait", NULL);
    struct process *pybpf = record_victim(
        victim, ARGS("--gil", "--thread", "nobody", "-d", "600"),
        &(struct process_options){.environment = ARGS("PYBPF_TEST_WITHOUT_SIDE_WORKSPACES=1")});
    kill(victim->pid, SIGSTOP);
    wait_until(pid_state(victim->pid) == 'T');
    process_stop(victim, SIGKILL);
    assert_status(process_wait(pybpf), 0);
    const char *comm = file_read("/proc/self/comm", NULL);
    assert_contains(pybpf->err,
                    textf("process %d (victim.py) was killed by SIGKILL from process %d (%.*s)\n",
                          victim->pid, getpid(), (int)strlen(comm) - 1, comm));
    assert_contains(pybpf->err, "\"MainThread\"\n    await_line (victim.py:");
    assert_contains(pybpf->err, "\"dozer\"\n    doze (victim.py:");
    assert_contains(pybpf->err, " of the 600 seconds\n");
    assert_lacks(pybpf->out, "victim.py");
}

Test(deaths, a_ring_full_of_samples_has_room_for_one)
{
    struct process *victim = start_victim("flood", NULL);
    struct process *pybpf = record_victim(victim, ARGS("-r", "2000"), NULL);
    kill(pybpf->pid, SIGSTOP);
    wait_until(pid_state(pybpf->pid) == 'T');
    process_send(victim, "\n");
    process_wait_for(victim, "later\n");
    process_stop(victim, SIGKILL);
    kill(pybpf->pid, SIGCONT);
    assert_status(process_wait(pybpf), 0);
    cr_assert_gt(summary_parse(pybpf->err).overrun, 0, "%s", pybpf->err);
    assert_contains(pybpf->err, "\"MainThread\"\n    later (victim.py:");
}

Test(deaths, every_function_of_a_long_stack_is_named)
{
    struct process *victim = start_victim("chain", NULL);
    struct process *watch = WATCH_DEATHS(victim);
    process_stop(victim, SIGTERM);
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGTERM from %d", getpid());
    cr_assert_eq(count_occurrences(death_thread(death, 0), ";link_"), 200);
}

static json_t *leave_on(int signal, const char *code)
{
    struct process *victim = start_victim("leave_on_signal", code);
    struct process *watch = WATCH_DEATHS(victim);
    kill(victim->pid, signal);
    wait_until(!process_is_alive(victim));
    return deaths_seen(watch);
}

Test(deaths, an_exit_after_a_handled_signal_shows_where_that_came)
{
    json_t *death = json_array_get(leave_on(SIGTERM, "1"), 0);
    assert_text(death_cause(death), "SIGTERM from %d, exit 1", getpid());
    assert_text(death_thread(death, 0), "*MainThread: <module>;leave_on_signal;await_line");
    assert_text(death_cause(json_array_get(leave_on(SIGABRT, "0"), 0)), "SIGABRT from %d, exit 0",
                getpid());
    cr_assert_eq(json_array_size(leave_on(SIGTERM, "0")), 0);
}

Test(deaths, a_signal_that_was_survived_lends_neither_sender_nor_stack)
{
    struct process *victim = start_victim("survive_signal", NULL);
    struct process *watch = WATCH_DEATHS(victim);
    kill(victim->pid, SIGTERM);
    process_wait_for(victim, "later\n");
    struct process *killer = RUN("sh", "-c", textf("kill -KILL %d", victim->pid));
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGKILL from %d", killer->pid);
    assert_text(text_at(json_object_get(death, "sender"), "comm"), "sh");
    assert_contains(death_thread(death, 0), ";later");
}

/* The timer's interrupt finds the victim itself on the CPU. */
Test(deaths, a_timer_is_no_sender)
{
    struct process *victim = start_victim("alarm", NULL);
    struct process *watch = WATCH_DEATHS(victim);
    process_wait(victim);
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGALRM");
    assert_text(death_thread(death, 0), "MainThread: <module>;alarm");
}

Test(deaths, threads_that_an_exec_kills_are_no_part_of_a_later_death)
{
    struct process *victim = start_victim("replace", NULL);
    struct process *watch = WATCH_DEATHS(victim, "-v");
    process_send(victim, "\n");
    process_wait_for(victim, "later\n");
    wait_until(process_is_alive(watch) && count_occurrences(watch->err, "runs Python") == 2);
    process_stop(victim, SIGKILL);
    json_t *death = only_death(watch);
    cr_assert_eq(death_thread_count(death), 2, "%s", watch->out);
}

Test(deaths, routine_ends_of_children_are_no_incidents)
{
    struct process *victim = start_victim("routine_children", NULL);
    struct process *watch = WATCH_DEATHS(victim, "-s");
    assert_status(process_wait(victim), 0);
    json_t *death = only_death(watch);
    assert_text(death_thread(death, 0), "*MainThread: <module>;routine_children");
}

Test(deaths, a_terminated_worker_is_one_only_if_it_was_at_work)
{
    struct process *victim = start_victim("pools", NULL);
    struct process *watch = WATCH_DEATHS(victim, "-s");
    assert_status(process_wait(victim), 0);
    json_t *deaths = deaths_seen(watch);
    static const char *const places[] = {"<lambda>;toil", "run", "run"};
    cr_assert_eq(json_array_size(deaths), COUNT_OF(places), "%s", watch->out);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        cr_assert(text_ends_with(death_thread(json_array_get(deaths, i), 0), places[i]), "%s",
                  watch->out);
}

static bool exits_with_memory(void)
{
    struct utsname system;
    uname(&system);
    return strverscmp(system.release, "6.16") >= 0;
}

Test(deaths, a_failed_exit_has_its_status_and_what_stack_is_left)
{
    struct process *victim = start_victim("quit_at_once", NULL);
    struct process *watch =
        watch_when_ready(START_PYBPF("watch", "--sampler=bpf", "--json", "-p", victim->pid_text));
    process_wait(victim);
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "exit 7");
    cr_assert_eq(death_thread_count(death), exits_with_memory() ? 2 : 1, "%s", watch->out);
    if (exits_with_memory())
        assert_text(death_thread(death, 0), "MainThread: <module>;quit_at_once");
}

Test(deaths, a_recording_rations_them)
{
    struct process *victim = start_victim("brood", "15");
    struct process *pybpf = record_victim(victim, ARGS("-s"), NULL);
    process_wait(victim);
    process_wait(pybpf);
    cr_assert_eq(count_occurrences(pybpf->err, "was killed by SIGKILL"), 10, "%s", pybpf->err);
    cr_assert_eq(count_occurrences(pybpf->err, "    brood (victim.py:"), 3, "%s", pybpf->err);
    assert_contains(pybpf->err, "5 more processes died");
}

Test(deaths, a_signal_that_pybpf_passes_on_is_none)
{
    require_bpf();
    struct process *watch = START_WATCH("--json", "-v", "--", python_default()->path,
                                        target_path("deaths/victim.py"), "wait");
    process_wait_for(watch, "ready\n");
    process_wait_for(watch, "runs Python");
    kill(watch->pid, SIGTERM);
    wait_until(!process_is_alive(watch));
    assert_status(watch, 128 + SIGTERM);
    cr_assert_str_empty(watch->out);
}

Test(deaths, a_clean_end_before_the_time_is_up_is_told)
{
    struct process *victim = start_victim("leave", "0");
    struct process *pybpf = record_victim(victim, ARGS("-d", "600"), NULL);
    process_wait(victim);
    assert_contains(process_wait(pybpf)->err, "the target ended after ");
    assert_lacks(pybpf->err, "victim.py");
}

Test(deaths, polling_gives_the_signal_and_says_what_is_missing)
{
    struct process *victim = start_victim("wait", NULL);
    struct process *watch = POLL_DEATHS(victim);
    kill(victim->pid, SIGKILL); /* and it stays a zombie */
    json_t *death = only_death(watch);
    assert_text(death_cause(death), "SIGKILL");
    assert_contains(text_at(death, "missing"), "without BPF there are no stacks and no sender");
}

Test(deaths, the_py_spy_link_says_nothing_of_them)
{
    struct process *victim = start_victim("wait", NULL);
    struct process *link = START_SCRIPT("py-spy record -d 600 -f raw -o out -p %d", victim->pid);
    process_wait_for(link, SAMPLING_BEGAN);
    process_stop(victim, SIGKILL);
    assert_contains(process_wait(link)->out, "because process exited");
    cr_assert_str_empty(link->err);
    assert_lacks(link->out, "ended");
}
