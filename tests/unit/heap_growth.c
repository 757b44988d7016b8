/* The verdict, on made series of looks. */
#include "formats/heap_verdict.h"
#include "support/test.h"

#define KB 1024
#define LOOKS_MOST 9

/* In kilobytes, at each look. Each item of a container takes one. */
struct made_series {
    size_t looks;
    uint64_t cache[LOOKS_MOST], queue[LOOKS_MOST], variable[LOOKS_MOST];
    uint64_t calls[LOOKS_MOST]; /* objects at the root of the variable */
    uint64_t c_heap[LOOKS_MOST], free_blocks[LOOKS_MOST], shared[LOOKS_MOST], swapped[LOOKS_MOST];
};

static uint32_t add_step(struct census *census, uint32_t parent, enum census_step step,
                         const char *name, uint64_t kilobytes)
{
    array_push(census->paths, (struct census_path){parent, step, name, "Item",
                                                   .own = {kilobytes, kilobytes * KB}});
    return array_length(census->paths) - 1;
}

static void add_container(struct census *census, uint32_t parent, const char *name, uint64_t items)
{
    add_step(census, add_step(census, parent, STEP_ATTRIBUTE, name, 1), STEP_ITEM, "[…]", items);
}

static void add_look(struct heap_tally *tally, const struct made_series *series, size_t i)
{
    struct heap_look look = {0};
    struct census *census = &look.census;
    add_step(census, 0, STEP_TOP, "", 0);
    uint32_t module = add_step(census, 0, STEP_MODULE, "app", 1);
    add_container(census, module, ".CACHE", series->cache[i]);
    add_container(census, module, ".QUEUE", series->queue[i]);
    uint32_t thread = add_step(census, 0, STEP_ROOT, "<thread>", series->calls[i]);
    add_container(census, add_step(census, thread, STEP_FUNCTION, " serve()", 0), ".batch",
                  series->variable[i]);
    census->rss.parts[RSS_OBJECTS] =
        (series->cache[i] + series->queue[i] + series->variable[i]) * KB;
    census->rss.parts[RSS_C_USED] = series->c_heap[i] * KB;
    census->rss.parts[RSS_POOLS_FREE] = series->free_blocks[i] * KB;
    census->rss.swapped = series->swapped[i] * KB;
    census->rss.shared = series->shared[i] * KB;
    array_push(census->types, (struct census_type){.name = "Item"});
    array_each(path, census->paths) {
        census->types->sum.count += path->own.count;
        census->types->sum.bytes += path->own.bytes;
    }
    heap_tally_begin_round(tally, i * 60 * SECOND);
    heap_tally_add(tally, &(struct heap_source){.pid = 1, .is_fork = true, .title = "app"}, &look);
    array_free(census->paths);
    array_free(census->types);
}

static const char *judge(const struct made_series *series)
{
    AUTO(heap_tally_deinit) struct heap_tally tally = {0};
    for (size_t i = 0; i < series->looks; i++)
        add_look(&tally, series, i);
    heap_tally_finish(&tally);
    AUTO(heap_growth_deinit) struct heap_growth growth;
    heap_growth_init(&growth, &tally);
    return keep(heap_verdict_spell(&tally, &growth));
}

#define VERDICT(...) judge(&(struct made_series){__VA_ARGS__})
#define QUIET "Nothing grew by more than noise."

Test(heap_growth, a_slow_leak_in_a_huge_container_is_named)
{
    cr_assert_str_eq(VERDICT(2, .cache = {4000000, 4000100}),
                     "Look at app.CACHE first. It grew by 100.0KiB, with 100 more Item objects: "
                     "100.0KiB a minute. 2 looks are too few to show that it keeps growing; a "
                     "longer -d would tell.");
    assert_lacks(VERDICT(4, .cache = {0, 50, 100, 150}), "too few");
    cr_assert_str_eq(VERDICT(2, .cache = {4000000, 4000060}), QUIET);
}

Test(heap_growth, what_goes_up_and_down_is_noise)
{
    cr_assert_str_eq(VERDICT(5, .queue = {0, 9000, 2000, 7000, 8000}), QUIET);
    const char *words = VERDICT(5, .cache = {0, 50, 100, 150, 200}, .queue = {0, 9000, 0, 0, 8000});
    assert_contains(words, "Look at app.CACHE first.");
    assert_lacks(words, "QUEUE");
    assert_contains(VERDICT(5, .queue = {0, 5000, 4000, 9000, 12000}), "Look at app.QUEUE");
}

Test(heap_growth, a_variable_must_keep_growing_to_be_a_leak)
{
    assert_contains(VERDICT(2, .variable = {0, 9000}), "Nothing is sure to be growing.");
    assert_contains(VERDICT(4, .variable = {0, 9000, 9000, 9000}), "Nothing is sure");
    assert_contains(VERDICT(4, .variable = {0, 5000, 4000, 9000}), "Nothing is sure");
    assert_contains(VERDICT(7, .variable = {0, 0, 0, 0, 0, 4000, 9000}), "Nothing is sure");
    assert_contains(VERDICT(7, .variable = {0, 100, 200, 190, 300, 400, 500}), "Look at <thread>");
    const char *words = VERDICT(2, .cache = {0, 100}, .variable = {0, 9000});
    assert_contains(words, "Look at app.CACHE first.");
    assert_contains(words, "<thread> serve().batch grew by 8.79MiB");
    assert_contains(VERDICT(4, .cache = {0, 50, 100, 150}, .variable = {0, 100, 200, 300}),
                    "Look at <thread> serve().batch first.");
}

Test(heap_growth, a_passing_call_does_not_take_the_blame_for_an_old_one)
{
    assert_contains(VERDICT(4, .variable = {0, 100, 200, 300}, .calls = {2, 2, 2, 6}),
                    "Look at <thread> serve().batch first.");
}

Test(heap_growth, one_step_yields_to_a_steady_growth)
{
    assert_contains(VERDICT(4, .cache = {0, 100, 200, 300}, .queue = {0, 900, 900, 900}),
                    "Look at app.CACHE first.");
    assert_contains(VERDICT(4, .queue = {0, 900, 900, 900}), "in one step");
}

Test(heap_growth, a_move_is_not_taken_for_sure_growth)
{
    assert_contains(VERDICT(2, .cache = {0, 900}, .queue = {900, 0}), "Nothing is sure");
    assert_contains(VERDICT(4, .cache = {0, 300, 600, 900}, .queue = {900, 600, 300, 0}),
                    "so the objects may only have moved");
}

Test(heap_growth, swapping_is_said_to_blur_it)
{
    assert_contains(VERDICT(2, .cache = {0, 900}, .swapped = {900, 0}), "came back from swap");
    assert_contains(VERDICT(2, .swapped = {0, 900}), "may hide a growth");
}

Test(heap_growth, growth_outside_the_objects_comes_first_when_it_is_larger)
{
    const char *words = VERDICT(2, .cache = {0, 100}, .c_heap = {0, 9000});
    assert_contains(words, "The growth is not in Python objects. 8.79MiB more");
    assert_contains(words, "app.CACHE grew most");
    assert_contains(VERDICT(2, .shared = {9000, 0}), "shared since a fork no longer is");
    cr_assert_str_eq(VERDICT(2, .queue = {9000, 0}, .free_blocks = {0, 9000}), QUIET);
    assert_contains(VERDICT(2, .cache = {0, 100}, .free_blocks = {0, 9000}), "Look at app.CACHE");
}
