/* How `dump` tells of Python's locks. tests/frameworks/holders.c has every interpreter. */
#include "support/lock_zoo.h"

/* Blocks and semaphores; exception tables; parked threads and unbound methods. */
#define LOCK_DESIGNS(X, ...) X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

static long tid_of(json_t *dump, const char *name)
{
    return json_integer_value(json_object_get(dump_thread_named(dump, name), "os_thread_id"));
}

TEST_ON(LOCK_DESIGNS, holders, are_named_among_decoys)
{
    struct lock_zoo zoo = lock_zoo_start(python, NULL);
    lock_zoo_check(&zoo, DUMP("-p", zoo.pid));
}

Test(holders, are_spelled_in_text)
{
    struct lock_zoo zoo = lock_zoo_start(python_default(), NULL);
    json_t *dump = DUMP("-p", zoo.pid);
    const char *text = RUN_PYBPF("dump", "-p", zoo.pid)->out;
    const char *const lines[] = {
        textf("\"logger\" [lock: RLock (logging handler), held by thread %ld \"emitter\"]",
              tid_of(dump, "emitter")),
        textf("\"join\" [awaits: Thread.join of thread %ld \"joined\"]", tid_of(dump, "joined")),
        textf("[lock: Lock, held by thread %ld \"logger\", going by its `with`]",
              tid_of(dump, "logger")),
        textf("held by thread %ld \"heir\", or by an ended thread that had its ident]",
              tid_of(dump, "heir")),
        "\"orphan\" [lock: RLock, held by a thread that no longer exists]",
        "\"Lock bare with\" [lock: Lock, holder unknown]",
        "\"executor\" [awaits work: SimpleQueue.get (idle pool)]",
        "\"future\" [awaits: Future.result]",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(text, lines[i]);
}

Test(holders, are_gone_after_a_fork)
{
    struct lock_zoo zoo = lock_zoo_start(python_default(), "fork-print");
    lock_zoo_check(&zoo, DUMP("-p", zoo.pid));
}

Test(holders, of_a_plain_lock_may_be_left_behind_by_a_fork)
{
    struct lock_zoo zoo = lock_zoo_start(python_default(), "fork-plain");
    lock_zoo_check(&zoo, DUMP("-p", zoo.pid));
    const char *text = RUN_PYBPF("dump", "-p", zoo.pid)->out;
    assert_contains(text, "Deadlock: a lock will never be released\n");
    assert_contains(text, "the Lock, which no thread is left to release: the fork that made");
}

Test(holders, add_no_key_through_the_py_spy_link)
{
    struct lock_zoo zoo = lock_zoo_start(python_default(), "fork-print");
    const char *own = RUN_PYBPF("dump", "--json", "-l", "-p", zoo.pid)->out;
    const char *linked = RUN_SCRIPT("py-spy dump --json -l -p %s", zoo.pid)->out;
    assert_contains(linked, "\"print_to\"");
    const char *const keys[] = {"\"holder\":", "\"lock\":", "\"deadlocked\":", "\"attributes\":"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        assert_contains(own, keys[i]);
        assert_lacks(linked, keys[i]);
    }
}

/* No thread can run, but a signal's handler could set the event, and the lock is only a gate. */
Test(holders, are_not_missed_while_the_main_thread_awaits_work)
{
    struct process *target = START(python_default()->path, "-c",
                                   "from threading import Event, Lock, Thread\n"
                                   "gate = Lock()\n"
                                   "gate.acquire()\n"
                                   "Thread(target=gate.acquire).start()\n"
                                   "print('ready', flush=True)\n"
                                   "Event().wait()");
    process_wait_for(target, "ready");
    wait_until_asleep(target->pid);
    const char *text = RUN_PYBPF("dump", "-p", target->pid_text)->out;
    assert_contains(text, "[lock: Lock, holder unknown]");
    assert_lacks(text, "Deadlock");
}
