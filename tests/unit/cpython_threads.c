/* Thread states, their ids and names, and the GIL. */
#include <sys/syscall.h>

#include "cpython/gil.h"
#include "cpython/threads.h"
#include "proc/procfs.h"
#include "support/attached.h"

TestEachPython(threads, have_their_ids_and_names)
{
    struct process *process = START_TARGET(python, "named_threads.py");
    struct attached *target = attach(process);
    bool whole;
    AUTO_ARRAY struct py_thread *threads =
        py_threads_list(&target->runtime, target->memory, &whole);
    AUTO_ARRAY pid_t *tids = procfs_threads(process->pid);
    AUTO_ARRAY struct py_os_thread *os_threads = NULL;
    array_each(tid, tids)
        array_push(os_threads, (struct py_os_thread){*tid, *tid});
    py_threads_find_tids(threads, target->memory, os_threads, &(int32_t){0});
    AUTO(py_thread_names_free) struct map names = {0};
    py_thread_names_read(&names, &target->runtime, target->memory);

    cr_assert(whole);
    cr_assert_eq(array_length(threads), count_occurrences(process->out, "\n") - 1);
    cr_assert_eq(array_last(threads).inner_tid, process->pid, "the oldest is the last");
    array_each(thread, threads) {
        const char *name = map_get_pointer(&names, thread->ident) ?: "";
        assert_contains(process->out, textf("%lu %d %s\n", thread->ident, thread->inner_tid, name));
    }
}

/* Each impostor has 100,000 attributes, none of them a name, and there are as many of them. */
Test(threads, the_search_for_names_is_bounded)
{
    struct attached *target =
        attach(START_TARGET(python_default(), "named_threads.py", "impostors"));
    struct rationed_memory ration;
    AUTO(py_thread_names_free) struct map names = {0};
    py_thread_names_read(&names, &target->runtime,
                         rationed_memory_init(&ration, target->memory, 50000));
    cr_assert_eq(map_length(&names), 8);
    cr_assert_gt(ration.reads_left, 0);
}

static bool waits_in_a_gil(const struct attached *target, pid_t tid)
{
    AUTO_ARRAY struct py_gil_range *ranges = py_gil_ranges(&target->runtime, target->memory);
    uint64_t address;
    return thread_syscall(tid, &address) == SYS_futex && py_gil_range_at(ranges, address);
}

static bool gil_is_enabled(const struct attached *target)
{
    uint64_t interpreter = memory_word(target->memory, target->runtime.roots.interpreters);
    return py_gil_is_enabled(&target->runtime, target->memory, interpreter);
}

TestEachPython(threads, wait_for_the_gil_inside_its_range)
{
    struct process_options options = {.environment = ARGS("PYTHON_GIL=1")};
    struct process *process = python_start_target(python, ARGS("gil_hog.py"), &options);
    pid_t waiter = (pid_t)strtol(process_wait_for(process, "waiter "), NULL, 10);
    uint64_t unused;
    wait_until(thread_syscall(process->pid, &unused) == SYS_pause);
    process_send(process, "go");
    struct attached *target = attach(process);
    cr_assert(gil_is_enabled(target));
    wait_until(waits_in_a_gil(target, waiter));
}

TestKeyPythons(threads, wait_for_other_locks_outside_it)
{
    struct process *process = START_TARGET(python, "named_threads.py");
    struct attached *target = attach(process);
    cr_assert_eq(gil_is_enabled(target), !python->free_threaded);
    pid_t sleeper = (pid_t)strtol(strchr(process->out, ' '), NULL, 10);
    uint64_t unused;
    wait_until(thread_syscall(sleeper, &unused) == SYS_futex && !waits_in_a_gil(target, sleeper));
}

/* Laid out as musl's, with a flag that looks like an id where glibc has its own. */
Test(threads, ids_are_found_in_another_c_library)
{
    static pid_t records[3][256];
    AUTO_ARRAY struct py_thread *threads = NULL;
    AUTO_ARRAY struct py_os_thread *tids = NULL;
    for (pid_t i = 0; i < 3; i++) {
        records[i][48 / sizeof(pid_t)] = i + 1;
        records[i][720 / sizeof(pid_t)] = 1;
        array_push(threads, (struct py_thread){.ident = (uintptr_t)records[i]});
        array_push(tids, (struct py_os_thread){i + 101, i + 1});
    }
    (void)array_pop(tids); /* it has ended */
    struct live_memory self;
    live_memory_init(&self, getpid());
    py_threads_find_tids(threads, &self.memory, tids, &(int32_t){0});
    cr_assert(threads[0].inner_tid == 1 && threads[1].inner_tid == 2 && threads[2].inner_tid == 0);
    cr_assert(threads[0].tid == 101 && threads[1].tid == 102 && threads[2].tid == 0);
}
