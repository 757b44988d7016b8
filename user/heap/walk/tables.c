/* The items of each kind of container. A large one is read over seconds, in which it may change. */
#include "base/util.h"
#include "heap/walk/walk.h"

#define KEYS_LOG2_MOST 40
#define SET_DUMMY_HASH UINT64_MAX
#define DTYPE_OBJECT 'O'
#define DTYPE_HAS_OBJECTS 1
#define DTYPE_OLD_FLAGS 3  /* numpy 1 has them in this byte after the kind */
#define VALUES_ARE_VALID 3 /* the byte that says so, from 3.13 */

static uint64_t old_index_size(uint64_t slots)
{
    return slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : slots <= UINT32_MAX ? 4 : 8);
}

bool keys_read(struct heap_walk *walk, uint64_t address, struct keys *keys)
{
    const struct keys_layout *layout = &walk->layout->keys;
    uint64_t slots, index_size;
    keys->count = walk_word(walk, address + layout->count);
    keys->stride = 3;
    if (layout->kind == FIELD_ABSENT) {
        slots = walk_word(walk, address + layout->size);
        index_size = old_index_size(slots);
        keys->capacity = 2 * slots / 3;
    } else {
        slots = UINT64_C(1) << walk_byte(walk, address + walk->places.keys_log2_size) % 64;
        index_size = UINT64_C(1) << walk_byte(walk, address + layout->log2_index_bytes) % 64;
        keys->capacity = keys->count + walk_word(walk, address + walk->places.keys_usable);
        keys->stride -= walk_byte(walk, address + layout->kind) != KEYS_GENERAL;
    }
    keys->entries = address + layout->indices + index_size;
    keys->size = layout->indices + index_size + 2 * slots / 3 * keys->stride * WORD;
    return is_address(address) && slots >> KEYS_LOG2_MOST == 0 && index_size <= slots * WORD &&
           keys->count <= slots && keys->capacity <= slots;
}

static struct item_table table_of_keys(struct heap_walk *walk, uint64_t address, uint64_t values)
{
    struct keys keys;
    if (!keys_read(walk, address, &keys))
        return (struct item_table){0};
    uint16_t first = walk->layout->dict.first_value;
    return (struct item_table){.slots = keys.entries,
                               .slot_count = keys.count,
                               .length = keys.count,
                               .values = values && first != FIELD_ABSENT ? values + first : values,
                               .stamp = address,
                               .stride = keys.stride};
}

struct item_table table_of_values(struct heap_walk *walk, const struct walked_type *type,
                                  uint64_t values)
{
    return table_of_keys(walk, walk_word(walk, type->address + walk->places.class_keys), values);
}

static struct item_table table_of_dict(struct heap_walk *walk, uint64_t dict)
{
    const struct dict_layout *layout = &walk->layout->dict;
    struct item_table table = table_of_keys(walk, walk_word(walk, dict + layout->keys),
                                            walk_word(walk, dict + layout->values));
    table.length = walk_word(walk, dict + layout->used);
    return table;
}

struct managed managed_read(struct heap_walk *walk, uint64_t object, const struct walked_type *type)
{
    uint64_t slot = object - walk->layout->object.dict_before, dict = walk_word(walk, slot);
    if (walk->layout->minor == 11)
        return (struct managed){dict, walk_word(walk, slot - WORD)};
    if (walk->layout->minor == 12)
        return dict & 1 ? (struct managed){0, dict + 1} : (struct managed){dict, 0};
    uint64_t values = object + type->basic_size;
    bool has_values =
        !dict && type->flags & PY_TYPE_INLINE_VALUES && walk_byte(walk, values + VALUES_ARE_VALID);
    return (struct managed){dict, has_values ? values : 0};
}

static struct item_table table_of_words(uint64_t address, uint64_t count)
{
    return (struct item_table){.slots = address, .slot_count = count, .length = count, .stride = 1};
}

static struct item_table table_of_set(struct heap_walk *walk, uint64_t set)
{
    uint64_t slots = walk_word(walk, set + walk->layout->set.table);
    return (struct item_table){.slots = slots,
                               .slot_count = walk_word(walk, set + walk->layout->set.mask) + 1,
                               .length = walk_word(walk, set + walk->layout->set.used),
                               .stamp = slots,
                               .stride = 2};
}

/* Its slots are counted from the start of its first block. */
static struct item_table table_of_deque(struct heap_walk *walk, uint64_t deque, uint64_t length)
{
    uint64_t first = walk_word(walk, deque + walk->places.deque_first) % DEQUE_BLOCK_ITEMS;
    return (struct item_table){.slots = walk_word(walk, deque + walk->places.deque_block),
                               .slot_count = first + length,
                               .length = length,
                               .stamp = walk_word(walk, deque + walk->places.deque_state),
                               .stride = 1};
}

static struct item_table table_of_ring(struct heap_walk *walk, uint64_t queue)
{
    struct item_table table = table_of_words(walk_word(walk, queue + walk->places.ring_items),
                                             walk_word(walk, queue + walk->places.ring_capacity));
    table.length = walk_word(walk, queue + walk->places.ring_used);
    table.stamp = table.slots;
    return table;
}

static struct item_table table_of_ndarray(struct heap_walk *walk, uint64_t array)
{
    uint64_t dtype = walk_word(walk, array + walk->places.ndarray_dtype);
    uint64_t kind = dtype + walk->places.dtype_kind;
    uint64_t sizes = walk_word(walk, dtype + walk->places.dtype_sizes);
    if (!((sizes >> 32 ? walk_byte(walk, kind + DTYPE_OLD_FLAGS) : sizes) & DTYPE_HAS_OBJECTS))
        return (struct item_table){0};
    struct item_table table = table_of_words(walk_word(walk, array + walk->places.ndarray_data),
                                             ndarray_size(walk, array) / WORD);
    table.is_guessed = walk_byte(walk, kind) != DTYPE_OBJECT; /* records have numbers too */
    return table;
}

struct item_table table_of(struct heap_walk *walk, uint64_t object, const struct walked_type *type)
{
    const struct object_layout *layout = &walk->layout->object;
    uint64_t size = walk_word(walk, object + walk->layout->walk.object_size);
    switch (type->kind) {
    case PY_KIND_TUPLE:
        return table_of_words(object + layout->tuple_items, size);
    case PY_KIND_HAMT_NODE:
        return table_of_words(object + type->basic_size, size);
    case PY_KIND_LIST:
        return table_of_words(walk_word(walk, object + layout->list_items), size);
    case PY_KIND_DICT:
    case PY_KIND_ORDERED_DICT:
        return table_of_dict(walk, object);
    case PY_KIND_SET:
        return table_of_set(walk, object);
    case PY_KIND_DEQUE:
        return table_of_deque(walk, object, size);
    case PY_KIND_RING:
        return table_of_ring(walk, object);
    case PY_KIND_NDARRAY:
        return table_of_ndarray(walk, object);
    default:
        return (struct item_table){0};
    }
}

struct item_cursor items_begin(struct item_table table)
{
    return (struct item_cursor){.table = table, .length = table.length};
}

void items_catch_up(struct item_cursor *cursor, struct item_table table)
{
    if (table.stamp != cursor->table.stamp)
        items_rewind(cursor);
    cursor->table = table;
}

void items_rewind(struct item_cursor *cursor)
{
    cursor->position = cursor->block = 0;
    cursor->skip = cursor->done;
}

/* Moves to the block that has the next slot, and gives that slot's address. */
static uint64_t seek_in_deque(struct heap_walk *walk, struct item_cursor *cursor)
{
    uint64_t hops = cursor->position % DEQUE_BLOCK_ITEMS == 0;
    if (!cursor->block) {
        cursor->block = cursor->table.slots;
        cursor->position = cursor->table.slot_count - cursor->table.length + cursor->skip;
        cursor->skip = 0;
        hops = cursor->position / DEQUE_BLOCK_ITEMS;
    }
    for (; hops > 0 && cursor->block && walk_spend(walk, 1); hops--)
        cursor->block = walk_word(walk, cursor->block + DEQUE_BLOCK_SIZE - WORD);
    return cursor->block ? cursor->block + (1 + cursor->position % DEQUE_BLOCK_ITEMS) * WORD : 0;
}

static struct py_item item_in(const uint64_t *slot, const struct item_table *table,
                              enum py_kind kind)
{
    if (kind == PY_KIND_SET)
        return (struct py_item){0, slot[1] == SET_DUMMY_HASH ? 0 : slot[0]};
    if (table->stride == 1)
        return (struct py_item){0, slot[0]};
    return (struct py_item){slot[table->stride - 2], slot[table->stride - 1]};
}

static void note_unread(struct heap_walk *walk, struct item_cursor *cursor, uint64_t address,
                        size_t slots)
{
    bool is_swapped =
        bulk_is_swapped(walk->bulk, address) ||
        bulk_is_swapped(walk->bulk, address + slots * cursor->table.stride * WORD - 1);
    if (!is_swapped)
        cursor->table.slot_count = 0;
    if (is_swapped || !walk->request->is_live)
        walk->unread += slots;
}

static size_t read_slots(struct heap_walk *walk, struct item_cursor *cursor, enum py_kind kind,
                         struct py_item *items)
{
    const struct item_table *table = &cursor->table;
    uint64_t words[3 * ITEMS_AT_ONCE], most = ITEMS_AT_ONCE;
    uint64_t address = table->slots + cursor->position * table->stride * WORD;
    if (kind == PY_KIND_DEQUE) {
        address = seek_in_deque(walk, cursor);
        most = DEQUE_BLOCK_ITEMS - cursor->position % DEQUE_BLOCK_ITEMS;
    }
    uint64_t first = cursor->position;
    size_t slots = MIN(most, table->slot_count - MIN(first, table->slot_count)), count = 0;
    cursor->position += slots;
    if (!bulk_read(walk->bulk, address, words, slots * table->stride * WORD)) {
        note_unread(walk, cursor, address, slots);
        return 0;
    }
    for (size_t i = 0; i < slots; i++) {
        items[count] = item_in(words + i * table->stride, table, kind);
        if (table->values)
            items[count].value = walk_word(walk, table->values + (first + i) * WORD);
        if (items[count].value && cursor->skip)
            cursor->skip--;
        else
            count += items[count].value != 0;
    }
    walk_spend(walk, slots + 1);
    return count;
}

size_t items_next(struct heap_walk *walk, struct item_cursor *cursor, enum py_kind kind,
                  struct py_item *items)
{
    size_t count = 0;
    while (!count && cursor->done < cursor->length && cursor->position < cursor->table.slot_count &&
           !walk->is_stopped)
        count = read_slots(walk, cursor, kind, items);
    cursor->done += count;
    return count;
}
