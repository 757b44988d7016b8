/* Leaks in busy programs, each of which must be the first that `heap -d` names. */
#include "base/clock.h"
#include "base/util.h"
#include "support/heap.h"

/* Of three objects each. */
#define STEADY_RECORDS "100000"

/* For long enough to take four looks, however loaded the host is. */
static json_t *watch(const struct process *target)
{
    uint64_t began = clock_now();
    HEAP_JSON("-p", target->pid_text);
    double seconds = MAX(10, 8.0 * (double)(clock_now() - began) / SECOND);
    return HEAP_JSON("-p", target->pid_text, "-d", textf("%.0f", seconds));
}

static json_t *watch_busy(const struct python *python, const char *kind)
{
    struct process *target = START_TARGET(python, "heap/leaks.py", kind, STEADY_RECORDS, "busy");
    return watch(target);
}

#define LEAK_TEST(kind, path)                                                                      \
    Test(heap_leaks, kind)                                                                         \
    {                                                                                              \
        assert_first_holder(watch_busy(python_default(), #kind), path);                            \
    }

LEAK_TEST(list, "__main__.LIST")
LEAK_TEST(dict, "__main__.DICT")
LEAK_TEST(set, "__main__.SET")
LEAK_TEST(deque, "__main__.DEQUE")
LEAK_TEST(buffer, "__main__.BUFFER")
LEAK_TEST(instance, "__main__.SERVICE.history")
LEAK_TEST(class, "__main__.Service.registry")
LEAK_TEST(slot, "__main__.SLOTTED.kept")
LEAK_TEST(nested, "__main__.TENANTS[…].history")
LEAK_TEST(linked, "__main__.SERVICE.head")
LEAK_TEST(closure, "__main__.CLOSURE")
LEAK_TEST(generator, ".gathered")
LEAK_TEST(traceback, "__main__.ERRORS")
LEAK_TEST(lru_cache, "__main__.cached")
LEAK_TEST(thread_local, ".seen")
LEAK_TEST(variable, "serve().pending")
LEAK_TEST(task, "hoarder().backlog")
LEAK_TEST(cycle, "<unrooted>")
LEAK_TEST(refcount, "<unrooted>")

#define HEAP_PYTHONS(X, ...) X(3_8, __VA_ARGS__) X(3_14t, __VA_ARGS__) X(3_15, __VA_ARGS__)

TEST_ON(HEAP_PYTHONS, heap_leaks, instance)
{
    assert_first_holder(watch_busy(python, "instance"), "__main__.SERVICE.history");
}

Test(heap_leaks, tasks_that_pile_up_are_named_by_their_function)
{
    json_t *heap = watch_busy(python_default(), "tasks");
    assert_first_holder(heap, "<task>");
    assert_contains(text_at(heap, "verdict_text"), "Most of that is in calls of __main__.stuck().");
}

Test(heap_leaks, temporaries_are_no_leak)
{
    json_t *heap = watch_busy(python_default(), "nothing");
    assert_lacks(text_at(heap, "verdict_text"), "Look at");
    assert_lacks(text_at(heap, "verdict_text"), "Suspect");
}

Test(heap_leaks, malloc_is_not_objects)
{
    json_t *heap = watch_busy(python_default(), "malloc");
    cr_assert_str_eq(text_at(heap, "verdict"), "outside");
    assert_contains(text_at(heap, "verdict_text"), "C heap, in use");
}

#define LIBRARY_TEST(library, environment, kind, path)                                             \
    Test(heap_leaks, library##_##kind)                                                             \
    {                                                                                              \
        struct process *target =                                                                   \
            START_TARGET(python_require(environment), "heap/" #library "_leaks.py", #kind);        \
        assert_first_holder(watch(target), path);                                                  \
    }

LIBRARY_TEST(django, "frameworks-3.12", middleware, "__main__.AUDITED")
LIBRARY_TEST(django, "frameworks-3.12", cache, "django.core.cache.backends.locmem._caches")
LIBRARY_TEST(django, "frameworks-3.12", signal, "__main__.ordered.receivers")
LIBRARY_TEST(pandas, "pandas-3.12", frames, "__main__.PIPELINE.results")
LIBRARY_TEST(pandas, "pandas-3.12", views, "__main__.PIPELINE.results")
LIBRARY_TEST(pandas, "pandas-3.12", concat, "__main__.PIPELINE.log")

Test(heap_leaks, django_alone_has_none)
{
    struct process *target =
        START_TARGET(python_require("frameworks-3.12"), "heap/django_leaks.py", "nothing");
    json_t *heap = watch(target);
    assert_lacks(text_at(heap, "verdict_text"), "Look at");
}
