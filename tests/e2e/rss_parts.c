/* What a survey says of RSS, against the kernel's figures and the allocators' own. */
#include <math.h>

#include "elf/core.h"
#include "heap/survey.h"
#include "proc/worker.h"
#include "support/core.h"
#include "support/dump.h"

#define PLANTED (8 * MIB)
/* What the target allocates and frees between printing its figures and falling asleep. */
#define SLACK (64 * KIB)

struct tally {
    uint64_t count, bytes, largest;
};

static bool count_block(void *context, UNUSED uint64_t address, uint64_t size)
{
    struct tally *tally = context;
    *tally = (struct tally){tally->count + 1, tally->bytes + size, MAX(tally->largest, size)};
    return true;
}

/* Gives the figures that it prints. */
static const char *plant(struct process *target, const char *kind)
{
    process_send(target, textf("%s\n", kind));
    const char *books = textf("%s", process_wait_for(target, textf("made %s:", kind)));
    wait_until_asleep(target->pid);
    return books;
}

static struct bulk_memory *open_live(pid_t pid)
{
    struct error err;
    worker_become();
    struct bulk_memory *bulk = bulk_memory_open(pid, &err);
    cr_assert(bulk, "%s", err.cause);
    return bulk;
}

static uint64_t kernels_figure(pid_t pid, const char *label)
{
    return (uint64_t)number_after(file_read(textf("/proc/%d/smaps_rollup", pid), NULL), label) *
           KIB;
}

static struct rss rss_of(pid_t pid)
{
    AUTO(bulk_memory_closep) struct bulk_memory *bulk = open_live(pid);
    AUTO(survey_destroyp) struct survey *survey = survey_take(bulk);
    struct rss rss = survey_rss(survey);
    uint64_t sum = 0;
    for (enum rss_part part = 0; part < RSS_PARTS; part++)
        sum += rss.parts[part];
    cr_assert_eq(sum, rss.total);
    cr_assert_eq(rss.unsure, 0);
    return rss;
}

static void assert_near(uint64_t ours, double theirs, double slack)
{
    assert_between(ours, theirs - slack, theirs + slack);
}

/* In an order in which none can use what an earlier one has freed. */
static const struct {
    const char *kind;
    enum rss_part part; /* RSS_PARTS for none */
} plants[] = {
    {"objects", RSS_POOLS_OTHER},      {"malloc", RSS_C_USED},
    {"malloc_in_thread", RSS_C_USED},  {"malloc_mapped", RSS_C_USED},
    {"malloc_untouched", RSS_PARTS},   {"file", RSS_FILES},
    {"shared", RSS_SHARED_MEMORY},     {"anonymous", RSS_OTHER},
    {"only_read", RSS_PARTS},          {"stack", RSS_STACKS},
    {"freed_objects", RSS_POOLS_FREE}, {"freed_small_in_thread", RSS_C_FREE},
    {"freed_small", RSS_C_FREE},
};

#define ALLOCATORS(X, ...) X(3_8, __VA_ARGS__) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

TEST_ON(ALLOCATORS, rss_parts, each_kind_of_memory_goes_to_its_part)
{
    struct process *target = START_TARGET(python, "heap/residents.py");
    plant(target, "nothing");
    struct rss before = rss_of(target->pid);
    cr_assert_lt(before.parts[RSS_OTHER], MIB, "too little is explained");
    for (size_t i = 0; i < COUNT_OF(plants); i++) {
        const char *books = plant(target, plants[i].kind);
        struct rss now = rss_of(target->pid);
        for (enum rss_part part = 0; part < RSS_PARTS; part++) {
            double change = (double)now.parts[part] - (double)before.parts[part];
            cr_assert_lt(fabs(change - (part == plants[i].part ? PLANTED : 0)), PLANTED / 8.0,
                         "%s changed %s by %.0f", plants[i].kind, rss_part_key(part), change);
        }
        assert_near(now.total, (double)kernels_figure(target->pid, "Rss:"), SLACK);
        assert_near(now.malloc_in_use, number_after(books, "used="), SLACK);
        assert_near(now.malloc_free, number_after(books, "free="), SLACK);
        if (!python->free_threaded)
            assert_near(now.pools_in_use, number_after(books, "pools="), SLACK);
        before = now;
    }
}

TEST_ON(ALLOCATORS, rss_parts, only_blocks_in_use_are_visited)
{
    struct process *target = START_TARGET(python, "heap/residents.py");
    plant(target, "malloc_mapped");
    plant(target, "freed");
    const char *books = plant(target, "freed_objects");
    AUTO(bulk_memory_closep) struct bulk_memory *bulk = open_live(target->pid);
    AUTO(survey_destroyp) struct survey *survey = survey_take(bulk);
    struct tally blocks = {0}, chunks = {0};
    survey_each_block(survey, count_block, &blocks);
    survey_each_chunk(survey, count_block, &chunks);
    cr_assert_eq(blocks.bytes, survey_rss(survey).pools_in_use);
    /* pymalloc also counts what it passes on to malloc. */
    assert_near(blocks.count + (python->free_threaded ? 0 : chunks.count),
                number_after(books, "blocks="), 500);
    assert_between(chunks.bytes, PLANTED, number_after(books, "used=") + SLACK);
    assert_near(chunks.largest, PLANTED, 64 * KIB);
}

Test(rss_parts, a_core_has_the_allocators_figures_too)
{
    struct process *target = START_TARGET(python_default(), "heap/residents.py");
    plant(target, "freed_objects");
    plant(target, "freed_small");
    struct error err;
    AUTO(core_closep) struct core *core = core_open(make_core(target), &err);
    cr_assert(core, "%s", err.cause);
    AUTO(bulk_memory_closep) struct bulk_memory *bulk = bulk_memory_wrap(&core->space);
    AUTO(survey_destroyp) struct survey *survey = survey_take(bulk);
    struct rss dumped = survey_rss(survey), live = rss_of(target->pid);
    cr_assert(dumped.is_estimate && !live.is_estimate);
    cr_assert_eq(dumped.pools_in_use, live.pools_in_use);
    cr_assert_eq(dumped.malloc_in_use, live.malloc_in_use);
    cr_assert_eq(dumped.malloc_free, live.malloc_free);
    assert_near(dumped.parts[RSS_POOLS_FREE], (double)live.parts[RSS_POOLS_FREE], MIB);
    cr_assert_gt(dumped.parts[RSS_STACKS], 0);
}

/* Gives how many pages could be read. */
static size_t read_everything(pid_t pid)
{
    AUTO(bulk_memory_closep) struct bulk_memory *bulk = open_live(pid);
    size_t pages = 0;
    array_each(mapping, bulk->space->mappings)
        for (uint64_t page = mapping->start; page < mapping->end; page += BULK_PAGE_SIZE)
            pages += bulk_peek(bulk, page) != NULL;
    return pages;
}

Test(rss_parts, to_read_all_of_a_worker_brings_nothing_in_and_unshares_nothing)
{
    struct process *parent = START_TARGET(python_default(), "heap/residents.py");
    plant(parent, "objects");
    plant(parent, "malloc_untouched");
    plant(parent, "shared_untouched");
    pid_t worker = (pid_t)number_after(plant(parent, "worker"), "child=");
    wait_until_asleep(worker);
    uint64_t rss = kernels_figure(worker, "Rss:"), own = kernels_figure(worker, "Pss_Anon:");
    long tables = pid_status_number(worker, "VmPTE");
    cr_assert_gt(read_everything(worker) * BULK_PAGE_SIZE, 9 * PLANTED);
    cr_assert_leq(kernels_figure(worker, "Rss:"), rss);
    /* A shared page counts whole while the kernel moves it. One that was unshared stays so. */
    wait_until(kernels_figure(worker, "Pss_Anon:") <= own);
    cr_assert_leq(pid_status_number(worker, "VmPTE"), tables);
}

static double part_in(json_t *heap, enum rss_part part)
{
    return json_number_value(
        json_object_get(json_object_get(heap, "rss_parts"), rss_part_key(part)));
}

static json_t *heap_of(const struct process *target)
{
    const struct process *heap = RUN_PYBPF("heap", "--json", "-p", target->pid_text);
    assert_status(heap, 0);
    return json_loads(heap->out, 0, NULL);
}

#define POOL_DESIGNS(X, ...) X(debian, __VA_ARGS__) X(3_14t, __VA_ARGS__)

TEST_ON(POOL_DESIGNS, rss_parts, objects_are_taken_out_of_their_allocators_parts)
{
    struct process *target = START_TARGET(python, "heap/residents.py");
    plant(target, "nothing");
    json_t *before = heap_of(target);
    plant(target, "objects");
    plant(target, "large_objects");
    json_t *after = heap_of(target);
    for (enum rss_part part = 0; part < RSS_PARTS; part++) {
        double change = part_in(after, part) - part_in(before, part);
        cr_assert_lt(fabs(change - (part == RSS_OBJECTS ? 2 * PLANTED : 0)), PLANTED / 8.0,
                     "%s changed by %.0f", rss_part_key(part), change);
    }
}
