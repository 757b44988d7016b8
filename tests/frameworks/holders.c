/* Python's locks and their holders, on every interpreter. */
#include "support/core.h"
#include "support/lock_zoo.h"

#define DUMPS_LEAST 10
#define HOLDERS_LEAST 50

/* clang-format off */
#define EACH_PYTHON_3(X, ...)                                                                      \
    X(3_6, __VA_ARGS__) X(3_7, __VA_ARGS__) X(3_8, __VA_ARGS__) X(3_9, __VA_ARGS__)                \
    X(3_10, __VA_ARGS__) X(3_11, __VA_ARGS__) X(3_12, __VA_ARGS__) X(3_13, __VA_ARGS__)            \
    X(3_14, __VA_ARGS__) X(3_15, __VA_ARGS__) X(3_13t, __VA_ARGS__) X(3_14t, __VA_ARGS__)          \
    X(debian, __VA_ARGS__) X(debian_dbg, __VA_ARGS__)
#define LOCK_DESIGNS(X, ...)                                                                       \
    X(3_9, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_13, __VA_ARGS__) X(3_14t, __VA_ARGS__)
#define SMALL_CORES(X, ...) X(3_9, __VA_ARGS__) X(3_14, __VA_ARGS__)
/* clang-format on */

TEST_ON(EACH_PYTHON_3, holders, of_each_kind)
{
    const char *const scenes[] = {NULL, "fork-lock", "fork-plain", "fork-print", "exit"};
    for (size_t i = 0; i < COUNT_OF(scenes); i++) {
        struct lock_zoo zoo = lock_zoo_start(python, scenes[i]);
        lock_zoo_check(&zoo, DUMP("-p", zoo.pid));
    }
}

TEST_ON(SMALL_CORES, holders, in_a_core)
{
    struct lock_zoo zoo = lock_zoo_start(python, NULL);
    lock_zoo_check(&zoo, DUMP("--core", make_core(zoo.target)));
}

static long number_at(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

TEST_ON(LOCK_DESIGNS, holders, that_keep_running)
{
    struct process *target = START_TARGET(python, "lock_spinner.py");
    size_t named = 0;
    /* A look at the holder may be torn, and then names nobody. */
    wait_until(({
        json_t *dump = DUMP("-p", target->pid_text);
        json_t *wait = json_object_get(dump_thread_named(dump, "waiter"), "wait");
        long holder = number_at(wait, "holder");
        cr_assert(!holder ||
                  holder == number_at(dump_thread_named(dump, "holder"), "os_thread_id"));
        named += holder != 0;
        named == 3;
    }));
}

/* Adds a line as the target prints them for each holder that is named. */
static void note_holders(json_t *dump, const char ***lines)
{
    size_t i;
    json_t *thread;
    json_array_foreach(dump, i, thread)
    {
        json_t *wait = json_object_get(thread, "wait"), *lock = json_object_get(wait, "lock");
        const char *kind = text_at(lock, "kind");
        cr_assert(!json_is_true(json_object_get(lock, "holder_gone")));
        if (number_at(wait, "holder") && (text_equal(kind, "Lock") || text_equal(kind, "RLock")))
            array_push(*lines, textf("%ld %ld %ld\n", number_at(lock, "address"),
                                     number_at(thread, "os_thread_id"), number_at(wait, "holder")));
    }
}

TEST_ON(LOCK_DESIGNS, holders, are_never_wrong_under_churn)
{
    struct process *target = START_TARGET(python, "lock_relay.py");
    AUTO_ARRAY const char **lines = NULL;
    size_t dumps = 0;
    wait_until((note_holders(DUMP("--sampler", "poll", "-p", target->pid_text), &lines),
                ++dumps >= DUMPS_LEAST && array_length(lines) >= HOLDERS_LEAST));
    assert_status(process_wait(target), 0);
    size_t checked = 0;
    array_each(line, lines) {
        /* The others are the locks inside Events and Threads. */
        if (!strstr(target->out, textf("\n%.*s", (int)strcspn(*line, " ") + 1, *line)))
            continue;
        cr_assert(strstr(target->out, textf("\n%s", *line)), "lock, waiter and holder: %s", *line);
        checked++;
    }
    cr_assert_gt(checked, 0);
    cr_log_info("%zu holders in %zu dumps", checked, dumps);
}
