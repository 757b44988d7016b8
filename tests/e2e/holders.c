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
