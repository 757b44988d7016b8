/* `pybpf dump` on live processes. */
#include <sys/syscall.h>

#include "proc/procfs.h"
#include "support/apart.h"
#include "support/attached.h"
#include "support/dump.h"
#include "support/pattern.h"

static struct process *asleep(struct process *target)
{
    wait_until_asleep(target->pid);
    return target;
}

static void assert_wait(json_t *dump, const char *name, const char *state, const char *object)
{
    json_t *thread = dump_thread_named(dump, name);
    json_t *wait = json_object_get(thread, "wait");
    cr_assert(json_is_false(json_object_get(thread, "active")));
    cr_assert(json_is_false(json_object_get(thread, "owns_gil")));
    cr_assert_str_eq(text_at(wait, "state"), state, "%s: %s", name, json_dumps(wait, 0));
    assert_contains(text_at(wait, "object"), object);
}

TestKeyPythons(dump, says_what_each_thread_waits_for)
{
    struct process *target = asleep(START_TARGET(python, "waits.py", scratch_folder()));
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert_eq(json_array_size(dump), 8);
    assert_wait(dump, "sleeper", "sleep", "");
    assert_wait(dump, "locker", "lock", "");
    assert_wait(dump, "pipe", "io", "pipe:[");
    assert_wait(dump, "fifo", "io", scratch_path("fifo"));
    assert_wait(dump, "unix", "io", textf("unix %s", scratch_path("socket")));
    assert_wait(dump, "tcp", "io", textf("%.*s", (int)strcspn(target->out, "\n"), target->out));
    assert_wait(dump, "epoll", "io", "eventpoll");
    assert_contains(dump_stack(dump_thread_named(dump, "locker")), ";run;take");

    json_t *oldest = json_array_get(dump, 7);
    cr_assert_str_eq(dump_stack(oldest), "<module>;read");
    cr_assert_eq(json_integer_value(json_object_get(oldest, "os_thread_id")), target->pid);
    assert_contains(text_at(oldest, "command_line"), "waits.py");
}

static bool shows_gil_wait(const struct process *target)
{
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert(json_is_true(json_object_get(dump_thread_named(dump, "MainThread"), "owns_gil")));
    json_t *waiter = dump_thread_named(dump, "waiter");
    cr_assert(json_is_false(json_object_get(waiter, "owns_gil")));
    return text_equal(text_at(json_object_get(waiter, "wait"), "state"), "gil wait");
}

TestKeyPythons(dump, shows_who_holds_the_gil_and_who_waits)
{
    struct process_options options = {.environment = ARGS("PYTHON_GIL=1")};
    struct process *target = python_start_target(python, ARGS("gil_hog.py"), &options);
    uint64_t unused;
    wait_until(thread_syscall(target->pid, &unused) == SYS_pause);
    process_send(target, "go");
    wait_until(shows_gil_wait(target));
    assert_contains(RUN_PYBPF("dump", "-p", target->pid_text)->out, "[holds the gil]");
}

TestEachPython(dump, shows_arguments_and_locals)
{
    struct process *target = asleep(START_TARGET(python, "variables.py"));
    struct process *pybpf = RUN_PYBPF("dump", "-l", "--bare-names", "-p", target->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "    leaf (variables.py:14)\n"
                                "        Arguments:\n"
                                "            count: 7\n"
                                "            label: \"plain\"\n"
                                "        Locals:\n"
                                "            rest: ()\n"
                                "            ratio: 0.25\n"
                                "            table: {\"k\": [1, None, True]}\n");
    assert_contains(pybpf->out, "    produce (variables.py:19)\n"
                                "        Arguments:\n"
                                "            limit: 7\n");
    assert_contains(pybpf->out, "    inner (variables.py:30)\n"
                                "        Locals:\n"
                                "            shared: 7\n"
                                "    share (variables.py:31)\n"
                                "        Arguments:\n"
                                "            shared: 7\n");
    assert_lacks(pybpf->out, "gone");
    const char *longer = RUN_PYBPF("dump", "-ll", "-p", target->pid_text)->out;
    cr_assert_eq(strspn(strstr(pybpf->out, "xxxx"), "x"), 123);
    cr_assert_eq(strspn(strstr(longer, "xxxx"), "x"), 251);
    assert_contains(longer, python->version >= 311 ? "    Worker.work (" : "    work (");
}

/* Gives those of the calls that a dump makes. */
static const char *trace_dump(const struct process *target, const char *sampler, const char *calls)
{
    struct process *strace = RUN(require_tool("strace"), "-f", "-e", textf("trace=%s", calls),
                                 "-qq", pybpf_path(), "dump", sampler, "-p", target->pid_text);
    assert_status(strace, 0);
    assert_pattern(strace->out,
                   "\"sleeper\" \\[sleep]( \\[for [0-9.]+s])?\n    nap \\(waits\\.py:11\\)\n");
    return strace->err;
}

/* BPF only times their waits, with a program that is attached to nothing. */
Test(dump, of_sleeping_threads_neither_samples_nor_traces)
{
    struct process *target = asleep(START_TARGET(python_default(), "waits.py", scratch_folder()));
    const char *touching = "perf_event_open,ptrace,kill,tgkill,process_vm_writev";
    const char *calls = trace_dump(target, "--sampler=poll", textf("bpf,%s", touching));
    cr_assert_str_empty(calls);
    calls = trace_dump(target, "--sampler=auto", touching);
    cr_assert_str_empty(calls);
    calls = trace_dump(target, "--sampler=auto", "bpf");
    assert_lacks(calls, "BPF_RAW_TRACEPOINT_OPEN");
}

/* Gives how many of the dumps caught the busy thread in its work. */
static int dump_a_racing_target(const struct python *python, const char *mode, int count)
{
    struct process *target = START_TARGET(python, "racing.py");
    int caught = 0;
    for (int i = 0; i < count; i++) {
        json_t *dump = DUMP("-p", target->pid_text, "-l", mode);
        json_t *thread;
        size_t index;
        json_array_foreach(dump, index, thread)
        {
            const char *stack = dump_stack(thread);
            if (*text_at(thread, "caveat"))
                continue;
            cr_assert(!strstr(stack, "red") || !strstr(stack, "blue"), "torn: %s", stack);
            cr_assert(!*stack || strstr(stack, "_bootstrap") || text_equal(stack, "<module>"),
                      "no root: %s", stack);
            caught += strstr(stack, ";spin") != NULL;
        }
    }
    cr_assert(process_is_alive(target));
    cr_assert_neq(pid_state(target->pid), 't');
    return caught;
}

TestKeyPythons(dump, catches_running_threads_with_bpf)
{
    require_bpf();
    cr_assert_geq(dump_a_racing_target(python, "--sampler=bpf", 6), 5);
}

/* Only a thread that is on a CPU can be, so it may take several dumps to meet one. */
TestFrameDesigns(dump, copies_a_running_thread_without_the_sampler)
{
    require_bpf();
    require_two_cpus();
    const char *pid = start_apart(python, ARGS("alternating.py"))->pid_text;
    const char *log = scratch_path("calls");
    int quick = 0;
    for (int i = 0; i < 100 && quick < 4; i++) {
        json_t *dump = dump_parse(
            run_apart(ARGS(require_tool("strace"), "-f", "--seccomp-bpf", "-o", log, "-e",
                           "trace=bpf", pybpf_path(), "dump", "--json", "-p", pid)));
        json_t *thread = json_array_get(dump, 0);
        const char *stack = dump_stack(thread);
        cr_assert(text_starts_with("<module>;a_0;a_1;a_2;a_3;a_4;a_5;a_6;a_7", stack) ||
                      text_starts_with("<module>;b_0;b_1;b_2;b_3;b_4;b_5;b_6;b_7", stack),
                  "torn: %s", stack);
        cr_assert_str_not_empty(stack);
        if (strstr(file_read(log, NULL), "BPF_MAP_TYPE_RINGBUF"))
            continue;
        assert_contains(file_read(log, NULL), "BPF_PROG_TEST_RUN");
        cr_assert(json_is_true(json_object_get(thread, "active")));
        cr_assert_str_empty(text_at(thread, "caveat"));
        quick++;
    }
    cr_assert_eq(quick, 4);
}

TestKeyPythons(dump, stops_running_threads_when_blocking)
{
    cr_assert_geq(dump_a_racing_target(python, "--blocking", 10), 8);
}

Test(dump, says_when_polling_could_not_verify_a_stack)
{
    struct process *target =
        START(python_default()->path, "-c", "import os\nos.write(1, b'ready')\nwhile True: pass");
    process_wait_for(target, "ready");
    struct process *pybpf = RUN_PYBPF("dump", "--sampler", "poll", "-p", target->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->out, "(active");
    assert_contains(pybpf->out, "    <module> (<string>:");
    assert_contains(pybpf->out, "so not verified]\n");
}

Test(dump, puts_the_one_stuck_thread_first)
{
    struct process *target = START_TARGET(python_default(), "pool.py");
    AUTO_ARRAY pid_t *children = procfs_children(target->pid);
    array_each(child, children)
        wait_until_asleep(*child);

    struct process *plain = RUN_PYBPF("dump", "-s", "-p", target->pid_text);
    assert_status(plain, 0);
    cr_assert_eq(count_occurrences(plain->out, "\nPython v"), 6);
    cr_assert_eq(count_occurrences(plain->out, "-----\nProcess "), 5);
    cr_assert_eq(count_occurrences(plain->out, textf("Parent Process %d: ", target->pid)), 4);
    cr_assert_str_empty(plain->err);

    const char *grouped = RUN_PYBPF("dump", "-s", "--group", "-p", target->pid_text)->out;
    cr_assert_eq(count_occurrences(grouped, "    serve (pool.py:"), 1);
    assert_contains(grouped, "    stuck (pool.py:");
    assert_contains(strstr(grouped, "    stuck (pool.py:"), "\n4 threads\n");
    assert_contains(strstr(grouped, "\n4 threads\n"), "\n63 threads\n");

    json_t *dump = DUMP("-s", "--group", "-p", target->pid_text);
    cr_assert_eq(json_array_size(dump), 1 + 4 * 17 + 1);
    cr_assert_eq(json_integer_value(json_object_get(json_array_get(dump, 0), "group_size")), 1);
}

Test(dump, shows_every_interpreter)
{
    struct process *target =
        START(python_require("3.14")->path, "-c",
              "from concurrent import interpreters\n"
              "interpreters.create().exec('import os\\n"
              "def inside(): os.write(1, b\"ready\"); os.read(0, 1)\\ninside()')");
    process_wait_for(target, "ready");
    json_t *dump = DUMP("-p", asleep(target)->pid_text);
    cr_assert_str_eq(dump_stack(json_array_get(dump, 0)), "<module>;inside");
    cr_assert_eq(json_integer_value(json_object_get(json_array_get(dump, 0), "interpreter_id")), 1);
    cr_assert_str_eq(dump_stack(json_array_get(dump, json_array_size(dump) - 1)), "<module>;exec");
}

Test(dump, keeps_odd_names_as_text)
{
    struct process *target = START(
        python_default()->path, "-c",
        "import os, threading\n"
        "threading.current_thread().name = 'a\"\\n\\x1b[2J'\n"
        "def f(v='\\x1b[1m'): os.write(1, b'ready'); os.read(0, 1)\n"
        "f.__code__ = f.__code__.replace(co_filename='\\udcff\\x9b.py', co_name='\\U0001f9f5')\n"
        "f()");
    process_wait_for(target, "ready");
    json_t *thread = dump_thread_named(DUMP("-l", "-p", asleep(target)->pid_text), "a\"\n\x1b[2J");
    cr_assert_str_eq(dump_stack(thread), "<module>;🧵");
    const char *text = RUN_PYBPF("dump", "-l", "-p", target->pid_text)->out;
    assert_lacks(text, "\x1b");
    assert_lacks(text, "\xc2\x9b");
    cr_assert(utf8_is_clean(text, strlen(text)));
}

/* From 3.12 a call from C adds a shim, and from 3.13 a warm constructor adds a trampoline. */
TestFrameDesigns(dump, shows_no_shim_and_no_trampoline)
{
    struct process *target = START(python->path, "-c",
                                   "import os\nclass A(object):\n    def __init__(self, n):\n"
                                   "        if n == 999: os.write(1, b'ready'); os.read(0, 1)\n"
                                   "def make(n): A(n)\nlist(map(make, range(1000)))");
    process_wait_for(target, "ready");
    json_t *dump = DUMP("-p", asleep(target)->pid_text);
    cr_assert_str_eq(dump_stack(json_array_get(dump, 0)), "<module>;make;__init__");
}

Test(dump, marks_a_stack_that_is_too_deep)
{
    struct process *target =
        START(python_default()->path, "-c",
              "import os, sys\nsys.setrecursionlimit(10**6)\n"
              "def down(n): down(n - 1) if n else os.read(os.write(1, b'ready') - 5, 1)\n"
              "down(100000)");
    process_wait_for(target, "ready");
    const char *text = RUN_PYBPF("dump", "-p", asleep(target)->pid_text)->out;
    cr_assert_geq(count_occurrences(text, "    down ("), 1024);
    assert_contains(text, "    [outer frames are cut]\n");
}

Test(dump, shows_both_ids_of_a_thread_in_a_namespace)
{
    require_root();
    pid_namespace_enter();
    struct process *target = asleep(START_TARGET(python_require("3.9"), "variables.py"));
    pid_namespace_leave();
    const char *text = RUN_PYBPF("dump", "-p", textf("%d", target->pid))->out;
    assert_contains(text, textf("Thread %d (idle): \"MainThread\" [%s in its namespace]",
                                target->pid, target->pid_text));
}

Test(dump, leaves_a_stopped_process_stopped)
{
    struct process *target = asleep(START_TARGET(python_default(), "variables.py"));
    kill(target->pid, SIGSTOP);
    wait_until(pid_state(target->pid) == 'T');
    assert_contains(dump_stack(json_array_get(DUMP("-p", target->pid_text), 0)), ";leaf");
    assert_contains(dump_stack(json_array_get(DUMP("--blocking", "-p", target->pid_text), 0)),
                    ";leaf");
    wait_until(pid_state(target->pid) == 'T');
}

/* The target stays in state D until the test releases it. */
Test(dump, answers_for_a_process_in_uninterruptible_sleep)
{
    struct process *target =
        START_TARGET(python_default(), "record/oddities.py", "uninterruptible");
    wait_until(pid_state(target->pid) == 'D');
    static const char *const ways[] = {"--sampler=auto", "--sampler=poll", "--blocking", "-n"};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        assert_contains(dump_stack(json_array_get(DUMP(ways[i], "-p", target->pid_text), 0)),
                        "<module>;uninterruptible");
}

TestKeyPythons(dump, finds_the_thread_of_a_fork_that_python_was_not_told_of)
{
    struct process *parent = START(python->path, "-c",
                                   "import ctypes, os\nif ctypes.PyDLL(None).fork() == 0:\n"
                                   "    os.write(1, b'child %d.' % os.getpid())\nos.read(0, 1)");
    pid_t child = (pid_t)strtol(process_wait_for(parent, "child "), NULL, 10);
    wait_until_asleep(child);
    json_t *thread = json_array_get(DUMP("-p", textf("%d", child)), 0);
    cr_assert_eq(json_integer_value(json_object_get(thread, "os_thread_id")), child);
    cr_assert_str_eq(dump_stack(thread), "<module>");
}

Test(dump, blocking_answers_for_a_target_that_is_already_traced)
{
    struct process *target = START(python_default()->path, "-c",
                                   "import ctypes, os\nctypes.CDLL(None).ptrace(0, 0, 0, 0)\n"
                                   "os.write(1, b'ready')\nwhile True: pass");
    process_wait_for(target, "ready");
    struct process *pybpf = RUN_PYBPF("dump", "--blocking", "-p", target->pid_text);
    assert_status(pybpf, 0);
    assert_contains(pybpf->err, "already traced");
    assert_contains(pybpf->out, "so not verified]\n");
}

Test(dump, reads_a_process_whose_main_thread_has_exited)
{
    struct process *target =
        START(python_default()->path, "-c",
              "import ctypes, os, threading\n"
              "threading.Thread(target=os.read, args=(0, 1), name='heir').start()\n"
              "ctypes.CDLL(None).pthread_exit(None)");
    wait_until(pid_state(target->pid) == 'Z');
    json_t *dump = DUMP("-p", target->pid_text);
    cr_assert_eq(json_array_size(dump), 1);
    assert_contains(dump_stack(dump_thread_named(dump, "heir")), ";run");
}

Test(dump, adds_native_frames_and_threads)
{
    struct process *target =
        START(python_default()->path, "-c",
              "import ctypes, os, threading\nlibc = ctypes.CDLL(None)\n"
              "libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)\n"
              "def wait(): os.write(1, b'ready'); os.read(0, 1)\nwait()");
    process_wait_for(target, "ready");
    json_t *dump = DUMP("-p", asleep(target)->pid_text, "--native", "--nonblocking", "--threads");
    cr_assert_eq(json_array_size(dump), 1);
    json_t *top = json_array_get(json_object_get(json_array_get(dump, 0), "frames"), 0);
    assert_contains(text_at(top, "name"), "read");
    assert_contains(text_at(top, "module"), "libc.so");
    assert_contains(dump_stack(json_array_get(dump, 0)), "<module>;wait;");

    dump = DUMP("-p", target->pid_text, "--native-all", "-l");
    cr_assert_eq(json_array_size(dump), 2);
    json_t *foreign = json_array_get(dump, 1);
    assert_contains(dump_stack(foreign), "pause");
    cr_assert(json_equal(json_object_get(foreign, "thread_id"),
                         json_object_get(foreign, "os_thread_id")));
}

Test(dump, survives_a_target_that_exits_meanwhile)
{
    require_bpf();
    for (int i = 0; i < 20; i++) {
        struct process *target = START_TARGET(python_default(), "racing.py");
        struct process *pybpf = START_PYBPF("dump", "-jl", "-p", target->pid_text);
        usleep(i * i * 200);
        process_stop(target, SIGKILL);
        if (process_wait(pybpf)->status == 0) {
            dump_parse(pybpf);
        } else {
            assert_refused(pybpf, 1, "process");
            cr_assert_str_empty(pybpf->out);
        }
    }
}

Test(dump, refuses_bad_input)
{
    struct process *shell = START("sh", "-c", "echo ready; read line");
    process_wait_for(shell, "ready");
    assert_refused(RUN_PYBPF("dump", "-p", shell->pid_text), 1, "not a Python process");
    assert_refused(RUN_PYBPF("dump", "-s", "-p", shell->pid_text), 1, "Python");
    assert_refused(RUN_PYBPF("dump", "-p", process_wait(shell)->pid_text), 1, "process");
    assert_refused(RUN_PYBPF("dump"), 2, "--pid");
    assert_refused(RUN_PYBPF("dump", "-p", "1", "--core", "core"), 2, "--core");

    struct process *target = START_TARGET(python_default(), "variables.py");
    assert_refused(RUN("sh", "-c", "\"$0\" dump -p $1 >/dev/full", pybpf_path(), target->pid_text),
                   1, "No space left");
    struct process *partly = RUN_PYBPF("dump", "-p", shell->pid_text, "-p", target->pid_text);
    assert_status(partly, 1);
    assert_contains(partly->out, "leaf");
}

Test(dump, needs_no_root_for_ones_own_processes)
{
    require_root();
    struct process_options nobody = {.as_nobody = true};
    const char *pybpf = scratch_copy(pybpf_path());
    struct process *stranger = START_TARGET(python_default(), "variables.py");
    assert_refused(
        process_wait(process_start(ARGS(pybpf, "dump", "-p", stranger->pid_text), &nobody)), 1,
        "root");
    /* Under Yama a process may be read by others only if it says so. */
    struct process *own = process_start(
        ARGS(python_default()->path, "-c",
             "import ctypes, os\nctypes.CDLL(None).prctl(0x59616d61, ctypes.c_long(-1))\n"
             "os.write(1, b'ready'); os.read(0, 1)"),
        &nobody);
    process_wait_for(own, "ready");
    json_t *dump = dump_parse(
        process_wait(process_start(ARGS(pybpf, "dump", "-jp", asleep(own)->pid_text), &nobody)));
    cr_assert_str_eq(dump_stack(json_array_get(dump, 0)), "<module>");
}
