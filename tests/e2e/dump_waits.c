/* What `dump` says of a wait, other than its lock: how long, for what, and whether it is stopped.
 */
#include <sys/ptrace.h>

#include "proc/procfs.h"
#include "support/dump.h"
#include "support/host.h"
#include "support/test.h"

#define SPINNER "print('ready', flush=True)\nwhile True: pass"

static struct process *start_awaiting(void)
{
    struct process *target = START_TARGET(python_default(), "record/awaiting.py");
    wait_until_asleep(target->pid);
    return target;
}

static json_t *wait_of(json_t *dump, const char *thread)
{
    return json_object_get(dump_thread_named(dump, thread), "wait");
}

static json_t *item(json_t *object, const char *key, size_t index)
{
    return json_array_get(json_object_get(object, key), index);
}

static long number_at(json_t *object, const char *key)
{
    return (long)json_integer_value(json_object_get(object, key));
}

static long said(const struct process *target, const char *name)
{
    return (long)number_after(target->out, textf("%s=", name));
}

static double now(void)
{
    return (double)clock_read(CLOCK_MONOTONIC) / SECOND;
}

/* The wait began after the target read its clock, and before it was seen asleep. The margin is for
 * time that a hypervisor takes from its last turn on a CPU, which the kernel does not count. */
Test(dump_waits, one_that_began_before_has_its_length)
{
    require_bpf();
    pid_namespace_enter();
    struct process *target = start_awaiting();
    double asleep = now(), margin = 0.25;
    clock_sleep(SECOND);
    double before = now();
    json_t *dump = DUMP("-p", target->pid_text);
    double seconds = json_real_value(json_object_get(wait_of(dump, "MainThread"), "seconds"));
    double most = now() - number_after(target->out, "slept_at=");
    assert_between(seconds, before - asleep - margin, most + margin);
    assert_contains(RUN_PYBPF("dump", "-p", target->pid_text)->out, "] [for ");

    struct process *plain = RUN_PYBPF("dump", "--json", "--sampler=poll", "-p", target->pid_text);
    cr_assert(json_is_null(json_object_get(wait_of(dump_parse(plain), "MainThread"), "seconds")));
    cr_assert_str_empty(plain->err);
}

Test(dump_waits, one_for_the_gil_has_no_length)
{
    require_bpf();
    struct process *target = START(python_default()->path, "-c",
                                   "import ctypes, sys, threading\n"
                                   "sys.setswitchinterval(1000)\n"
                                   "go, pause = threading.Event(), ctypes.PyDLL(None).pause\n"
                                   "threading.Thread(target=go.wait, name='wants').start()\n"
                                   "print('ready', flush=True)\n"
                                   "go.set()\n"
                                   "pause()");
    process_wait_for(target, "ready");
    json_t *dump;
    wait_until((wait_until_asleep(target->pid), dump = DUMP("-p", target->pid_text),
                text_equal(text_at(wait_of(dump, "wants"), "state"), "gil wait")));
    cr_assert(json_is_null(json_object_get(wait_of(dump, "wants"), "seconds")));
    cr_assert(json_is_real(json_object_get(wait_of(dump, "MainThread"), "seconds")));
}

static long peer_of(json_t *wait, size_t descriptor)
{
    return number_at(item(item(wait, "descriptors", descriptor), "peers", 0), "pid");
}

Test(dump_waits, descriptors_and_their_other_ends_are_named)
{
    pid_namespace_enter();
    struct process *target = start_awaiting();
    json_t *dump = DUMP("-p", target->pid_text);
    const char *const pollers[] = {"poll", "ppoll", "select", "many"};
    for (size_t i = 0; i < COUNT_OF(pollers); i++)
        assert_contains(text_at(item(wait_of(dump, pollers[i]), "descriptors", 0), "object"),
                        "unix @awaiting-");
    cr_assert_eq(number_at(wait_of(dump, "ppoll"), "descriptor_count"), 1);
    cr_assert_eq(number_at(wait_of(dump, "many"), "descriptor_count"), 20);
    cr_assert_eq(peer_of(wait_of(dump, "read"), 0), said(target, "writer"));
    cr_assert_eq(peer_of(wait_of(dump, "write"), 0), said(target, "reader"));
    cr_assert_eq(peer_of(wait_of(dump, "poll"), 1), said(target, "writer"));
    cr_assert_eq(peer_of(wait_of(dump, "select"), 1), said(target, "reader"));

    const char *text = RUN_PYBPF("dump", "-p", target->pid_text)->out;
    assert_contains(text, textf("(read by process %ld \"sleep\")]", said(target, "reader")));
    assert_contains(text, "(written by only this process in our PID namespace)]");
    assert_contains(text, " and 16 more]");
    assert_contains(text, " unix @awaiting-");
    assert_lacks(text, "Dead child");
}

static long inner_id(long pid)
{
    struct task_status status;
    cr_assert(procfs_status((pid_t)pid, &status), "no process %ld", pid);
    return status.inner_tid;
}

/* From outside the target's namespace, where the ids in its calls mean other processes. */
Test(dump_waits, children_are_named_by_our_ids)
{
    pid_namespace_enter();
    struct process *target = start_awaiting();
    pid_namespace_leave();
    json_t *dump = DUMP("-p", textf("%d", target->pid));
    cr_assert_eq(inner_id(number_at(item(wait_of(dump, "wait4"), "children", 0), "pid")),
                 said(target, "silent"));
    cr_assert_eq(inner_id(number_at(item(wait_of(dump, "waitid"), "children", 0), "pid")),
                 said(target, "writer"));
    cr_assert_eq(inner_id(peer_of(wait_of(dump, "pidfd"), 0)), said(target, "silent"));
    cr_assert_eq(number_at(wait_of(dump, "any"), "child_count"), 5);
}

Test(dump_waits, dead_children_are_listed)
{
    pid_namespace_enter();
    struct process *target = start_awaiting();
    const char *text = RUN_PYBPF("dump", "-s", "-p", target->pid_text)->out;
    assert_contains(text, textf("%ld \"sh\", exited with status 3\n", said(target, "exited")));
    assert_contains(text, textf("%ld \"sleep\", killed by SIGKILL\n", said(target, "killed")));
    cr_assert_eq(count_occurrences(text, "Dead child"), 2);
    json_t *oldest = dump_thread_named(DUMP("-s", "-p", target->pid_text), "MainThread");
    cr_assert_eq(number_at(item(oldest, "dead_children", 0), "exit_status"), 3);
    cr_assert_str_eq(text_at(item(oldest, "dead_children", 1), "signal"), "SIGKILL");
}

static void assert_stopped(const struct process *target, const char *cause, const char *words)
{
    json_t *thread = json_array_get(DUMP("-p", target->pid_text), 0);
    cr_assert(json_is_true(json_object_get(thread, "stopped")));
    cr_assert_str_eq(text_at(thread, "stopped_by"), cause);
    const char *text = RUN_PYBPF("dump", "-p", target->pid_text)->out;
    assert_contains(text, words);
    assert_lacks(text, "[holds the gil]");
    assert_lacks(text, "[blocked]");
}

Test(dump_waits, a_signal_and_a_tracer_stop_a_process)
{
    struct process *target = START(python_default()->path, "-c", SPINNER);
    process_wait_for(target, "ready");
    kill(target->pid, SIGSTOP);
    wait_until(pid_state(target->pid) == 'T');
    assert_stopped(target, "signal", "[stopped by a signal]");

    cr_assert(ptrace(PTRACE_SEIZE, target->pid, NULL, NULL) == 0);
    wait_until(pid_state(target->pid) == 't');
    assert_stopped(target, "tracer", textf("[stopped by a tracer, process %d]", gettid()));
}

Test(dump_waits, a_cgroup_above_freezes_a_process, .fini = cgroups_remove)
{
    require_root();
    const char *above = cgroup_make("above");
    struct process *target = worker_start_in_cgroup(cgroup_make("above/below"));
    wait_until_asleep(target->pid);
    json_t *thread = json_array_get(DUMP("-p", target->pid_text), 0);
    cr_assert(json_is_false(json_object_get(thread, "stopped")));
    file_write(textf("%s/cgroup.freeze", above), "1", 1);
    wait_until(strstr(file_read(textf("%s/cgroup.events", above), NULL), "frozen 1"));
    wait_until_asleep(target->pid);
    assert_stopped(target, "freezer", "[frozen by its cgroup]");
}

/* The stuck stack is neither the rarest nor the oldest, and idle workers have their parent's
 * frames.
 */
Test(dump_waits, stuck_workers_come_before_an_idle_one_and_their_master)
{
    struct process *target =
        START(python_default()->path,
              scratch_write("jobs.py", "import multiprocessing, os, time\n"
                                       "def job(_):\n"
                                       "    os.write(1, b'stuck ')\n"
                                       "    time.sleep(1000)\n"
                                       "pool = multiprocessing.get_context('fork').Pool(3)\n"
                                       "pool.map(job, range(2))\n"));
    process_wait_for(target, "stuck stuck ");
    AUTO_ARRAY pid_t *workers = procfs_children(target->pid);
    array_each(worker, workers)
        wait_until_asleep(*worker);
    wait_until_asleep(target->pid);
    json_t *dump = DUMP("-s", "--group", "--sampler=poll", "-p", target->pid_text);
    cr_assert(text_ends_with(dump_stack(json_array_get(dump, 0)), ";job"));
    cr_assert_eq(number_at(json_array_get(dump, 0), "group_size"), 2);
    assert_contains(text_at(json_array_get(dump, 0), "group_reason"), "inside a request or job");
}

Test(dump_waits, a_resumed_poll_names_its_fifo_and_the_writer)
{
    struct process *target = START(python_default()->path, "-c",
                                   "import os, select, subprocess, tempfile, threading\n"
                                   "with tempfile.TemporaryDirectory() as folder:\n"
                                   "    path = folder + '/fifo'\n"
                                   "    os.mkfifo(path)\n"
                                   "    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)\n"
                                   "    with open(path, 'w') as end:\n"
                                   "        child = subprocess.Popen(['sleep', '99'], stdout=end)\n"
                                   "timed = threading.Event().wait\n"
                                   "threading.Thread(target=timed, args=[99], name='t').start()\n"
                                   "poll = select.poll()\n"
                                   "poll.register(fd, select.POLLIN)\n"
                                   "print('writer=%d ready' % child.pid, flush=True)\n"
                                   "poll.poll()");
    process_wait_for(target, "ready");
    wait_until_asleep(target->pid);
    struct task_stat stat;
    kill(target->pid, SIGSTOP);
    wait_until(procfs_stat(target->pid, &stat) && stat.state == 'T');
    kill(target->pid, SIGCONT);
    wait_until_asleep(target->pid);
    json_t *dump = DUMP("-p", target->pid_text), *wait = wait_of(dump, "MainThread");
    assert_contains(text_at(item(wait, "descriptors", 0), "object"), "/fifo");
    cr_assert_eq(peer_of(wait, 0), said(target, "writer"));
    cr_assert_str_eq(text_at(json_object_get(wait_of(dump, "t"), "lock"), "kind"), "Event.wait");
}
