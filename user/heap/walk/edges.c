/* The references that an object holds, and how each is spelled. */
#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "heap/walk/walk.h"

/* An instance with more attributes than this is used as a dict, and their names are data. */
#define ATTRIBUTES_MOST 512
#define STRUCT_WORDS 24
#define RETRIES_MOST 3
#define PASS_RETRIES_MOST 200
#define FILLING_WAIT (5 * MILLISECOND)

void edges_guess(struct heap_walk *walk, const struct edge *from, uint64_t address, uint64_t words,
                 unsigned flags)
{
    for (uint64_t i = 0; i < words && walk_spend(walk, 1); i++)
        walk_follow(walk, from, 0, walk_word(walk, address + i * WORD), flags);
}

bool holder_lasts(struct heap_walk *walk, const struct walked_object *holder)
{
    bool is_sole;
    return walk_identify(walk, holder->edge.object, &is_sole) == holder->type;
}

static void follow_field(struct heap_walk *walk, const struct edge *from, const struct field *field)
{
    static const uint8_t FLAGS[] = {
        [PY_LINK_GUESS] = EDGE_UNNAMED,
        [PY_LINK_PART] = EDGE_PART,
        [PY_LINK_THROUGH] = EDGE_OWNING,
        [PY_LINK_NAMED] = EDGE_OWNING,
        [PY_LINK_DICT] = EDGE_OWNING | EDGE_DICT,
        [PY_LINK_GLOBALS] = EDGE_OWNING | EDGE_DICT | EDGE_GLOBALS,
        [PY_LINK_PER_THREAD] = EDGE_OWNING | EDGE_PER_THREAD,
    };
    uint64_t word = walk_word(walk, from->object + field->offset);
    if (field->link != PY_LINK_STRUCT)
        walk_follow(walk, from, field->step, word, FLAGS[field->link]);
    else if (is_address(word))
        edges_guess(walk, from, word, STRUCT_WORDS, EDGE_UNNAMED);
}

/* One that is not spelled by its name. */
static void follow_odd_attribute(struct heap_walk *walk, const struct edge *from, uint64_t value,
                                 unsigned flags)
{
    struct edge dict = *from;
    dict.path = trie_child(&walk->trie, from->path, walk->trie.dict, from->source);
    walk_follow(walk, &dict, walk->trie.item, value, flags);
}

static void follow_attributes(struct heap_walk *walk, const struct edge *from,
                              const struct item_cursor *cursor, const struct py_item *items,
                              size_t count)
{
    unsigned flags = EDGE_OWNING | (from->flags & EDGE_ENTITLED);
    bool has_names = cursor->length <= ATTRIBUTES_MOST || from->flags & EDGE_GLOBALS;
    for (const struct py_item *item = items; item < items + count; item++) {
        if (!cursor->table.values)
            walk_follow(walk, from, 0, item->key, EDGE_PART | (flags & EDGE_ENTITLED));
        if (!walk_wants(walk, item->value, flags))
            continue;
        step_id step = has_names ? walk_name(walk, item->key) : 0;
        if (step)
            walk_follow(walk, from, step, item->value, flags);
        else
            follow_odd_attribute(walk, from, item->value, flags);
    }
}

static void follow_items(struct heap_walk *walk, const struct edge *from,
                         const struct walked_object *holder, const struct item_table *table,
                         const struct py_item *items, size_t count)
{
    step_id key_step = walk->trie.keys, step = walk->trie.item;
    unsigned flags = (table->is_guessed ? 0 : EDGE_OWNING) | (from->flags & EDGE_ENTITLED);
    unsigned key_flags = table->values ? flags & EDGE_ENTITLED : flags;
    if (from->flags & (EDGE_PART | EDGE_PER_THREAD)) {
        key_step = step = 0;
        key_flags = (flags & EDGE_ENTITLED) | EDGE_PART;
        flags = from->flags & EDGE_PART ? key_flags : flags | EDGE_DICT;
    } else if (holder->type->kind == PY_KIND_HAMT_NODE) {
        step = 0;
    }
    for (const struct py_item *item = items; item < items + count; item++) {
        walk_follow(walk, from, key_step, item->key, key_flags);
        walk_follow(walk, from, step, item->value, flags);
    }
}

/* A large table that ends early has moved under the walk, or is still being filled after a move. */
static bool tries_again(struct heap_walk *walk, const struct walked_object *holder,
                        struct item_cursor *cursor)
{
    if (!walk->is_moving || walk->is_stopped || cursor->length < LARGE_CONTAINER ||
        cursor->retries == RETRIES_MOST || walk->pass.retries == PASS_RETRIES_MOST)
        return false;
    pace_refresh(walk);
    cursor->has_gone = !holder_lasts(walk, holder);
    if (cursor->has_gone)
        return false;
    cursor->table = table_of(walk, holder->edge.object, holder->type);
    bool is_filling = cursor->table.slot_count < cursor->table.length;
    if (is_filling)
        clock_sleep(FILLING_WAIT);
    cursor->retries += !is_filling;
    walk->pass.retries++;
    items_rewind(cursor);
    return cursor->table.length > cursor->done;
}

static size_t next_items(struct heap_walk *walk, const struct walked_object *holder,
                         struct item_cursor *cursor, struct py_item *items)
{
    size_t count;
    do
        count = items_next(walk, cursor, holder->type->kind, items);
    while (!count && tries_again(walk, holder, cursor));
    return count;
}

void edges_follow_items(struct heap_walk *walk, const struct walked_object *holder,
                        struct item_cursor *cursor)
{
    struct py_item items[ITEMS_AT_ONCE];
    struct edge from = holder->edge;
    if (!(walk->is_in_large && walk->generation == 0))
        from.flags &= ~EDGE_ENTITLED;
    else
        from.flags |= EDGE_ENTITLED;
    bool has_attributes = from.flags & EDGE_DICT && holder->type->kind == PY_KIND_DICT;
    for (size_t count; (count = next_items(walk, holder, cursor, items));) {
        if (has_attributes)
            follow_attributes(walk, &from, cursor, items, count);
        else
            follow_items(walk, &from, holder, &cursor->table, items, count);
        if (cursor->done >= cursor->length)
            return;
        walk_relieve(walk);
        cursor->has_gone = walk->is_moving && !holder_lasts(walk, holder);
        if (cursor->has_gone)
            return;
        if (walk->is_moving)
            items_catch_up(cursor, table_of(walk, from.object, holder->type));
    }
}

static void follow_managed(struct heap_walk *walk, const struct edge *from,
                           const struct walked_type *type)
{
    struct managed managed = managed_read(walk, from->object, type);
    walk_follow(walk, from, 0, managed.dict, EDGE_OWNING | EDGE_DICT);
    if (!managed.values)
        return;
    struct py_item items[ITEMS_AT_ONCE];
    struct item_cursor cursor = items_begin(table_of_values(walk, type, managed.values));
    follow_attributes(walk, from, &cursor, items, items_next(walk, &cursor, PY_KIND_DICT, items));
}

/* Before 3.12, a subclass of tuple, int or bytes has it after the items. */
static void follow_trailing_dict(struct heap_walk *walk, const struct edge *from,
                                 const struct walked_type *type)
{
    uint64_t count = walk_word(walk, from->object + walk->layout->walk.object_size);
    count = (int64_t)count < 0 ? -count : count; /* an int's has its sign */
    uint64_t end = from->object + roundup(type->basic_size + count * type->item_size, WORD);
    walk_follow(walk, from, 0, walk_word(walk, end + type->dict_offset), EDGE_OWNING | EDGE_DICT);
}

/* Its name, its __slots__, its qualified name, and the keys that its instances share. */
static void follow_class_names(struct heap_walk *walk, const struct edge *from)
{
    const struct walked_type *class = walk_type(walk, from->object);
    if (!class || !(class->flags & PY_TYPE_HEAP))
        return;
    edges_guess(walk, from, from->object + walk->places.class_qualname - 2 * WORD, 3, EDGE_PART);
    struct item_table keys = table_of_values(walk, class, 0);
    edges_guess(walk, from, keys.slots, MIN(keys.slot_count, ATTRIBUTES_MOST) * keys.stride,
                EDGE_PART);
}

static void follow_class(struct heap_walk *walk, const struct edge *from, struct walked_type *type)
{
    if (type->flags & PY_TYPE_HEAP && !type->is_awaited)
        walk_follow(walk, from, 0, type->address, EDGE_UNNAMED);
}

/* The fields of a struct sequence that lie before this are its items too. */
static uint64_t tuple_end(struct heap_walk *walk, const struct edge *from)
{
    return walk->layout->object.tuple_items +
           walk_word(walk, from->object + walk->layout->walk.object_size) * WORD;
}

void edges_follow(struct heap_walk *walk, const struct walked_object *holder)
{
    struct walked_type *type = holder->type;
    struct edge from = {holder->edge.object, holder->edge.path, 0, type->row};
    if (type->kind >= PY_KIND_FUNCTION && type->kind <= PY_KIND_GENERATOR)
        frames_follow(walk, holder);
    uint64_t items_end = type->fields && type->kind == PY_KIND_TUPLE ? tuple_end(walk, &from) : 0;
    array_each(field, type->fields)
        if (field->offset >= items_end)
            follow_field(walk, &from, field);
    walk_spend(walk, array_length(type->fields));
    if (type->has_managed_dict)
        follow_managed(walk, &from, type);
    else if (type->dict_offset < 0)
        follow_trailing_dict(walk, &from, type);
    if (type->kind == PY_KIND_TYPE)
        follow_class_names(walk, &from);
    follow_class(walk, &from, type);
}
