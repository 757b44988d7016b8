/* Objects that no root reaches: garbage in cycles, and what C code holds or has leaked. They are
 * found among the allocators' blocks that are in use, so they need not be known to the collector.
 */
#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "heap/walk/walk.h"
#include "proc/cpu_time.h"

#define PREHEADER_MOST 32
/* What `-X dev` and debug builds put first in a block: a size, a letter and a guard. */
#define DEBUG_HEADER_SIZE (2 * WORD)
#define DEBUG_GUARD UINT64_C(0xfdfdfdfdfdfdfd)
#define FINGERPRINTED_MOST 128
#define CHECKS_MOST 10
#define CALM_CHECKS 4 /* in a row, each of which drops less than one in CALM_SHARE */
#define CALM_SHARE 100
#define CHECK_PERIOD (12 * MILLISECOND)

/* Those that hold others go first, so that what they hold is shown below them. */
enum stray_rank {
    RANK_LARGE,
    RANK_INSTANCE,
    RANK_CONTAINER,
    RANK_LEAF,
    RANK_COUNT,
};

struct stray_search {
    struct heap_walk *walk;
    struct census_sum found;
    enum stray_rank rank;
    uint32_t path;
};

/* A block of other data may start like an object, but seldom like one of just its size. */
static bool holds_object(struct heap_walk *walk, uint64_t block, uint64_t size, uint32_t before,
                         struct shape *shape)
{
    bool is_sole;
    uint64_t object = block + before;
    if (before + walk->layout->object.payload > size)
        return false;
    const struct walked_type *type = walk_identify(walk, object, &is_sole);
    return type && type->before == before && shape_measure(walk, object, type, shape) &&
           shape->extents[0].size <= size + 2 * WORD;
}

/* A large block has two, since one allocator has asked another. */
static uint64_t debug_headers_size(struct heap_walk *walk, uint64_t block, uint64_t size)
{
    uint64_t skipped = 0;
    while (skipped < 2 * DEBUG_HEADER_SIZE && skipped + DEBUG_HEADER_SIZE < size &&
           walk_word(walk, block + skipped + WORD) >> 8 == DEBUG_GUARD)
        skipped += DEBUG_HEADER_SIZE;
    return skipped;
}

static bool is_claimed(struct heap_walk *walk, uint64_t block)
{
    return marks_get(walk->pass.marks, block) & MARK_ALLOCATION;
}

static bool examine_block(void *context, uint64_t block, uint64_t size)
{
    struct stray_search *search = context;
    struct heap_walk *walk = search->walk;
    if (is_claimed(walk, block))
        return walk_spend(walk, 1);
    uint64_t skipped = debug_headers_size(walk, block, size);
    block += skipped;
    size -= skipped;
    for (uint32_t before = 0; before <= PREHEADER_MOST && !is_claimed(walk, block);
         before += MARK_UNIT) {
        struct shape shape;
        if ((marks_get(walk->pass.marks, block + before) & MARK_STATE) >= MARK_SOLE)
            break;
        if (holds_object(walk, block, size, before, &shape)) {
            marks_set(walk->pass.marks, block + before, MARK_STRAY, MARK_STRAY);
            search->found.count++;
            search->found.bytes += shape.bytes;
            break;
        }
    }
    return walk_spend(walk, 1);
}

struct census_sum strays_find(struct heap_walk *walk)
{
    struct stray_search search = {.walk = walk};
    pace_refresh(walk);
    survey_each_block(walk->survey, examine_block, &search);
    survey_each_chunk(walk->survey, examine_block, &search);
    return search.found;
}

struct fingerprinting {
    struct heap_walk *walk;
    uint8_t *fingerprints; /* array, in the order of marks_each */
    size_t seen, kept;
};

static uint64_t hash_object(struct heap_walk *walk, uint64_t object, const struct shape *shape)
{
    uint8_t bytes[FINGERPRINTED_MOST] = {0};
    uint64_t size = shape->extents[0].address + shape->extents[0].size - object;
    bulk_read(walk->bulk, object, bytes, MIN(size, sizeof(bytes)));
    return hash_bytes(bytes, sizeof(bytes));
}

/* A list that takes the place of another often gets its array and its items' addresses too. */
static uint64_t hash_first_item(struct heap_walk *walk, const struct item_table *table)
{
    if (!table->length || table->stride != 1)
        return 0;
    struct shape shape;
    bool is_sole;
    uint64_t item = walk_word(walk, table->slots);
    const struct walked_type *type = is_address(item) ? walk_identify(walk, item, &is_sole) : NULL;
    bool is_data = type && is_sole && type->is_leaf && shape_measure(walk, item, type, &shape);
    return is_data ? hash_object(walk, item, &shape) : item;
}

/* 0 if no object is there. */
static uint8_t fingerprint_of(struct heap_walk *walk, uint64_t object)
{
    struct shape shape;
    bool is_sole;
    const struct walked_type *type = walk_identify(walk, object, &is_sole);
    if (!type || !shape_measure(walk, object, type, &shape))
        return 0;
    struct item_table table = table_of(walk, object, type);
    if (table.length >= LARGE_CONTAINER) /* which may well be growing */
        return 1;
    return (hash_object(walk, object, &shape) + hash_first_item(walk, &table)) % UINT8_MAX + 1;
}

static bool add_fingerprint(void *context, uint64_t object)
{
    struct fingerprinting *comparison = context;
    array_push(comparison->fingerprints, fingerprint_of(comparison->walk, object));
    return walk_spend(comparison->walk, 1);
}

uint8_t *strays_fingerprint(struct heap_walk *walk)
{
    struct fingerprinting comparison = {.walk = walk};
    marks_each(walk->pass.marks, MARK_STRAY, add_fingerprint, &comparison);
    return comparison.fingerprints;
}

/* Closes up the fingerprints of those that stay. */
static bool compare_fingerprint(void *context, uint64_t object)
{
    struct fingerprinting *comparison = context;
    struct heap_walk *walk = comparison->walk;
    uint8_t fingerprint = comparison->fingerprints[comparison->seen++];
    if (fingerprint && walk_wants(walk, object, EDGE_ENTITLED) &&
        fingerprint == fingerprint_of(walk, object))
        comparison->fingerprints[comparison->kept++] = fingerprint;
    else
        marks_set(walk->pass.marks, object, MARK_STRAY, 0);
    return walk_spend(walk, 1);
}

static bool runs_meanwhile(const struct heap_walk *walk)
{
    uint64_t before = process_cpu_time(walk->request->space->pid);
    clock_sleep(CHECK_PERIOD);
    return process_cpu_time(walk->request->space->pid) != before;
}

/* A loop makes the same temporaries at the same addresses, so one check would pass many. */
uint64_t strays_confirm(struct heap_walk *walk, uint8_t *fingerprints)
{
    uint64_t left = 0;
    for (int checks = 0, calm = 0; checks < CHECKS_MOST && calm < CALM_CHECKS && !walk->is_stopped;
         checks++) {
        if (checks && !runs_meanwhile(walk))
            continue;
        struct fingerprinting comparison = {.walk = walk};
        comparison.fingerprints = fingerprints;
        pace_refresh(walk);
        marks_each(walk->pass.marks, MARK_STRAY, compare_fingerprint, &comparison);
        calm = comparison.seen - comparison.kept <= comparison.seen / CALM_SHARE ? calm + 1 : 0;
        left = comparison.kept;
    }
    return left;
}

static enum stray_rank rank_of(struct heap_walk *walk, uint64_t object,
                               const struct walked_type *type)
{
    if (type->is_leaf)
        return RANK_LEAF;
    if (table_of(walk, object, type).length >= LARGE_CONTAINER)
        return RANK_LARGE;
    return type->kind >= PY_KIND_TUPLE && !(type->flags & PY_TYPE_HEAP) ? RANK_CONTAINER
                                                                        : RANK_INSTANCE;
}

static bool take_stray(void *context, uint64_t object)
{
    struct stray_search *search = context;
    struct heap_walk *walk = search->walk;
    bool is_sole;
    const struct walked_type *type =
        walk_wants(walk, object, EDGE_ENTITLED) ? walk_identify(walk, object, &is_sole) : NULL;
    if (type && rank_of(walk, object, type) == search->rank) {
        step_id step = trie_step(&walk->trie, STEP_INTERNAL, " %s",
                                 (const char *)interner_get(&walk->rows, type->row).data);
        walk_follow(walk, &(struct edge){.path = search->path}, step, object, EDGE_ENTITLED);
        walk_relieve(walk);
    }
    return walk_spend(walk, 1);
}

void strays_count(struct heap_walk *walk)
{
    step_id step = trie_step(&walk->trie, STEP_UNROOTED, "<unrooted>");
    struct stray_search search = {.walk = walk, .path = trie_child(&walk->trie, PATH_TOP, step, 0)};
    walk->batch_limit = BATCH_LEAST;
    for (; search.rank < RANK_COUNT; search.rank++) {
        marks_each(walk->pass.marks, MARK_STRAY, take_stray, &search);
        walk_settle(walk);
    }
}
