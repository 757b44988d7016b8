/* The order of the walk. It is breadth first, so that an object gets its shortest path, but in
 * batches: one that fills is walked to its end before the rest of its level. That bounds our
 * memory, and the time between reading a reference and reading its object. */
#include "base/array.h"
#include "base/util.h"
#include "heap/walk/walk.h"

/* Each batch may read every page of a shuffled heap. */
#define BATCHES_IN_HEAP 10
/* In a target that runs, a large container is walked in so many slices or more, which leaves its
 * items little time to be replaced. */
#define SLICES 8
#define SLICE_FIRST 2048
#define SLICE_GROWTH_MOST 1024
#define WASTE_MOST 3 /* bytes read for each that is counted */
#define SORTED_LEAST 256
#define REFRESHED_LEAST 16384
#define SORT_BITS 11
#define REVISIT_GENERATIONS 12
#define REVISITS_LEAST 65536
#define HELD_BACK_MOST 16

static void batch_reserve(struct batch *batch, size_t capacity)
{
    batch->edges = xrealloc(batch->edges, capacity * sizeof(*batch->edges));
    batch->capacity = capacity;
}

void batch_grow(struct batch *batch)
{
    batch_reserve(batch, batch->capacity + batch->capacity / 2 + ITEMS_AT_ONCE);
}

static void sort_by_digit(const struct edge *from, struct edge *to, size_t count, unsigned shift)
{
    uint32_t starts[1 << SORT_BITS] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].object >> shift) % COUNT_OF(starts)]++;
    for (uint32_t digit = 0, start = 0; digit < COUNT_OF(starts); digit++) {
        start += starts[digit];
        starts[digit] = start - starts[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].object >> shift) % COUNT_OF(starts)]++] = from[i];
}

/* By page, within 16 GiB. It is stable, so of two edges to one object the first still wins. */
static void sort_batch(struct batch *batch, struct batch *spare)
{
    unsigned shift = __builtin_ctz(BULK_PAGE_SIZE);
    if (spare->capacity < batch->count)
        batch_reserve(spare, batch->count);
    sort_by_digit(batch->edges, spare->edges, batch->count, shift);
    sort_by_digit(spare->edges, batch->edges, batch->count, shift + SORT_BITS);
}

static void note_miss(struct heap_walk *walk, const struct edge *edge)
{
    if (!(edge->flags & EDGE_OWNING) || walk->pass.first || walk->pass.is_guessing)
        return;
    if (bulk_peek(walk->bulk, edge->object) ||
        (walk->request->is_live && !bulk_is_swapped(walk->bulk, edge->object)))
        walk->trie.nodes[edge->path].changed++;
    else
        walk->unread++;
}

/* A second pass adds only what the first has missed, as far as the path then had too few. */
static bool is_missing(struct heap_walk *walk, const struct edge *edge)
{
    struct trie_node *node = &walk->trie.nodes[edge->path];
    bool is_new = (marks_get(walk->pass.first, edge->object) & MARK_STATE) < MARK_SOLE;
    marks_set(walk->pass.first, edge->object, MARK_STATE, MARK_CLOSED);
    return ++node->recounted > node->own.count && is_new;
}

static void tally(struct heap_walk *walk, const struct walked_object *holder, uint64_t bytes,
                  bool is_sole)
{
    struct trie_node *node = &walk->trie.nodes[holder->edge.path];
    struct census_sum *sums[] = {&node->own, &walk->sums[holder->type->row], &walk->total};
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        sums[i]->count++;
        sums[i]->bytes += bytes;
    }
    node->shared_bytes += is_sole ? 0 : bytes;
    if (!node->type || !(holder->edge.flags & (EDGE_PART | EDGE_DICT | EDGE_PER_THREAD)))
        trie_vote(&walk->trie, node, holder->type->row, bytes);
}

/* An object with one reference is reached once. So one at an address that was counted is another,
 * unless it has moved, which must not count a large container twice. */
static bool is_replacement(struct heap_walk *walk, const struct walked_object *holder, bool is_sole)
{
    if (!is_sole || !(holder->edge.flags & EDGE_OWNING) || !walk->may_revisit ||
        table_of(walk, holder->edge.object, holder->type).length >= LARGE_CONTAINER)
        return false;
    walk->pass.revisits++;
    walk->trie.nodes[holder->edge.path].changed += !walk->pass.first;
    return true;
}

/* A class is best named by its own module, which may not have had its turn. */
static bool makes_class_wait(struct heap_walk *walk, const struct edge *edge)
{
    struct walked_type *class = walk_type(walk, edge->object);
    if (!class || walk->pass.takes_classes)
        return false;
    bool is_incidental = edge->flags & (EDGE_PART | EDGE_UNNAMED);
    if (!is_incidental && !(class->is_of_library && walk->pass.is_in_own_code))
        return false;
    if (!class->is_awaited)
        array_push(walk->pass.late, *edge);
    class->is_awaited = true;
    return true;
}

static void name_step(struct heap_walk *walk, struct walked_object *holder)
{
    struct walked_type *type = holder->type;
    struct edge *edge = &holder->edge;
    bool has_frame = type->kind == PY_KIND_GENERATOR || type->kind == PY_KIND_FRAME;
    bool is_data = !has_frame && !type->dict_offset && !type->has_managed_dict;
    if (edge->flags & EDGE_PART && is_data)
        return;
    edge->flags = (edge->flags & ~EDGE_PART) | EDGE_UNNAMED;
    if (!has_frame)
        edge->path = trie_child(&walk->trie, edge->path, types_step(walk, type), edge->source);
}

static bool is_open_to(struct heap_walk *walk, const struct walked_object *holder, unsigned state,
                       bool is_sole)
{
    if (state == MARK_SOLE)
        return is_replacement(walk, holder, is_sole);
    if (state == MARK_RESERVED && !(holder->edge.flags & EDGE_ENTITLED) && walk->is_in_large)
        return is_sole;
    return holder->type->kind != PY_KIND_TYPE || !makes_class_wait(walk, &holder->edge);
}

/* A number that only looks like an address would cost system calls. */
static bool is_wild_guess(struct heap_walk *walk, const struct edge *edge)
{
    if (!(edge->flags & (EDGE_PART | EDGE_UNNAMED)) || marks_region(walk->pass.marks, edge->object))
        return false;
    const struct mapping *mapping = space_mapping_at(walk->bulk->space, edge->object);
    return !mapping || !mapping->writable;
}

static bool claim(struct heap_walk *walk, struct walked_object *holder, bool *is_sole)
{
    struct edge *edge = &holder->edge;
    unsigned state = marks_get(walk->pass.marks, edge->object) & MARK_STATE;
    if (state == MARK_CLOSED || is_wild_guess(walk, edge))
        return false;
    struct shape shape;
    holder->type = walk_identify(walk, edge->object, is_sole);
    if (!holder->type || !shape_measure(walk, edge->object, holder->type, &shape)) {
        note_miss(walk, edge);
        return false;
    }
    if (!is_open_to(walk, holder, state, *is_sole))
        return false;
    marks_set(walk->pass.marks, edge->object, MARK_STATE,
              *is_sole && edge->flags & EDGE_OWNING ? MARK_SOLE : MARK_CLOSED);
    if (edge->flags & (EDGE_PART | EDGE_UNNAMED))
        name_step(walk, holder);
    walk->bytes_met += shape.bytes;
    if (walk->pass.first && !is_missing(walk, edge))
        return true;
    tally(walk, holder, shape.bytes, *is_sole);
    if (state != MARK_SOLE)
        shape_claim(walk, edge->object, holder->type, &shape);
    return true;
}

bool walk_claim(struct heap_walk *walk, struct edge edge, struct walked_object *holder)
{
    bool is_sole;
    holder->edge = edge;
    return is_address(edge.object) && claim(walk, holder, &is_sole);
}

void walk_reserve(struct heap_walk *walk, uint64_t object)
{
    struct marks *marks = walk->pass.marks;
    if (!is_address(object) ||
        (!marks_region(marks, object) && bulk_place(walk->bulk, object) == BULK_ABSENT))
        return;
    if ((marks_get(marks, object) & MARK_STATE) == MARK_NONE)
        marks_set(marks, object, MARK_STATE, MARK_RESERVED);
}

/* Its items keep the place that they have in a walk by breadth. */
static void make_wait(struct heap_walk *walk, const struct walked_object *holder,
                      struct item_cursor *cursor)
{
    struct py_item items[ITEMS_AT_ONCE];
    for (size_t count; (count = items_next(walk, cursor, holder->type->kind, items));) {
        for (size_t i = 0; i < count; i++) {
            walk_reserve(walk, items[i].key);
            walk_reserve(walk, items[i].value);
        }
    }
    array_push(walk->pass.large, (struct large_container){*holder, cursor->length});
}

static void expand(struct heap_walk *walk, const struct walked_object *holder)
{
    edges_follow(walk, holder);
    if (holder->type->kind < PY_KIND_TUPLE)
        return;
    struct item_cursor cursor = items_begin(table_of(walk, holder->edge.object, holder->type));
    if (cursor.length >= LARGE_CONTAINER && !walk->is_in_large &&
        !(holder->edge.flags & EDGE_GLOBALS))
        make_wait(walk, holder, &cursor);
    else if (cursor.length)
        edges_follow_items(walk, holder, &cursor);
}

void walk_resume(struct heap_walk *walk, const struct walked_object *holder)
{
    if (holder_lasts(walk, holder))
        expand(walk, holder);
    else
        note_miss(walk, &holder->edge);
}

/* A logger or an event loop leads everywhere. Many such objects in one place are data instead. */
static bool holds_back(struct heap_walk *walk, const struct walked_object *holder)
{
    struct trie_node *node = &walk->trie.nodes[holder->edge.path];
    if (!holder->type->is_of_library || !walk->pass.is_in_own_code ||
        node->held_back == HELD_BACK_MOST)
        return false;
    node->held_back++;
    array_push(walk->pass.held_back, *holder);
    return true;
}

static void walk_level(struct heap_walk *walk, struct batch *level)
{
    if (level->count >= (walk->is_in_large ? SORTED_LEAST : BATCH_LEAST))
        sort_batch(level, &walk->spare);
    if (level->count >= REFRESHED_LEAST)
        pace_refresh(walk);
    for (size_t i = 0; i < level->count && walk_spend(walk, 1); i++) {
        struct walked_object holder = {level->edges[i], NULL};
        bool is_sole;
        if (!claim(walk, &holder, &is_sole) || holder.type->is_leaf ||
            (!is_sole && holds_back(walk, &holder)))
            continue;
        expand(walk, &holder);
        walk_relieve(walk);
    }
    level->count = 0;
}

static void set_generation(struct heap_walk *walk, unsigned generation)
{
    walk->generation = generation;
    walk->may_revisit = walk->is_moving && !walk->pass.is_guessing &&
                        generation < REVISIT_GENERATIONS &&
                        walk->pass.revisits < REVISITS_LEAST + walk->total.count / 2;
}

/* Batches that wait for deeper ones take memory too, so the deep ones are smaller. */
static size_t limit_at(const struct heap_walk *walk, size_t depth)
{
    uint64_t share = MAX(walk->expected_objects, walk->total.count) / BATCHES_IN_HEAP;
    return depth < BATCH_DEPTH_MOST ? MAX(BATCH_LEAST, share >> depth / 2) : SIZE_MAX;
}

static void drain(struct heap_walk *walk)
{
    struct batch *level = walk->filling++;
    size_t outer_limit = walk->batch_limit, depth = level - walk->batches;
    unsigned outer_generation = walk->generation;
    walk->batch_limit = limit_at(walk, depth);
    while (level->count) {
        set_generation(walk, walk->generation + 1);
        walk_level(walk, level);
        struct batch next = *walk->filling;
        *walk->filling = *level;
        *level = next;
    }
    walk->filling--;
    walk->batch_limit = outer_limit;
    set_generation(walk, outer_generation);
}

void walk_relieve(struct heap_walk *walk)
{
    if (walk->filling->count < walk->batch_limit)
        return;
    uint64_t fetched = walk->bulk->fetched, counted = walk->bytes_met;
    drain(walk);
    pace_refresh(walk);
    uint64_t waste = (walk->bulk->fetched - fetched) / (walk->bytes_met - counted + 1);
    /* An ordered heap is read once in small slices, whose pages stay in the cache. */
    if (walk->is_in_large && walk->filling == walk->batches && waste >= WASTE_MOST)
        walk->batch_limit =
            MIN(walk->batch_limit * MIN(waste, SLICE_GROWTH_MOST) * WASTE_MOST, walk->slice_most);
}

static void note_loss(struct heap_walk *walk, const struct large_container *large, uint64_t done)
{
    if (done >= large->length || large->length - done <= walk->pass.lost_items)
        return;
    walk->pass.lost_items = large->length - done;
    walk->pass.lost = large->holder.edge;
}

static void walk_large(struct heap_walk *walk, const struct large_container *large)
{
    const struct walked_object *holder = &large->holder;
    pace_refresh(walk);
    set_generation(walk, 0);
    struct item_cursor cursor = {.has_gone = true};
    if (holder_lasts(walk, holder))
        cursor = items_begin(table_of(walk, holder->edge.object, holder->type));
    else
        note_miss(walk, &holder->edge);
    walk->slice_most =
        walk->is_moving ? MAX(LARGE_CONTAINER, cursor.length / SLICES) : limit_at(walk, 0);
    walk->batch_limit = MIN(SLICE_FIRST, walk->slice_most);
    edges_follow_items(walk, holder, &cursor);
    drain(walk);
    if (cursor.has_gone)
        note_loss(walk, large, cursor.done);
}

void walk_settle(struct heap_walk *walk)
{
    size_t outer_limit = walk->batch_limit;
    drain(walk);
    walk->is_in_large = true;
    array_each(large, walk->pass.large)
        walk_large(walk, large);
    array_clear(walk->pass.large);
    walk->is_in_large = false;
    walk->batch_limit = outer_limit;
    pace_refresh(walk);
}

static bool recover(void *context, uint64_t object)
{
    struct heap_walk *walk = context;
    walk_follow(walk, &walk->pass.lost, walk->trie.item, object, EDGE_ENTITLED);
    walk_relieve(walk);
    return walk_spend(walk, 1);
}

void walk_recover(struct heap_walk *walk)
{
    if (!walk->pass.lost_items || !walk->is_moving)
        return;
    walk->batch_limit = limit_at(walk, 0);
    marks_each(walk->pass.marks, MARK_RESERVED, recover, walk);
    walk_settle(walk);
    walk->batch_limit = SIZE_MAX;
}
