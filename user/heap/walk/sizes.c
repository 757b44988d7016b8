/* The bytes of an object: what sys.getsizeof gives, and the values of an instance's attributes and
 * the text of a StringIO, which that leaves out. */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "heap/walk/walk.h"

#define COUNT_MOST (UINT64_C(1) << 40)
#define ALWAYS_FITS (64 * KIB)
#define ORDERED_NODE_SIZE (4 * WORD)
#define NDARRAY_RANK_MOST 64
#define NDARRAY_OWNS_DATA 4
#define VALUES_ARE_EMBEDDED 2 /* the byte that says so, from 3.13 */

/* Saturates, so that what makes no sense fits nowhere. */
static uint64_t times(uint64_t count, uint64_t size)
{
    uint64_t product;
    return __builtin_mul_overflow(count, size, &product) ? COUNT_MOST : MIN(product, COUNT_MOST);
}

static void add(struct shape *shape, uint64_t address, uint64_t size)
{
    if (!size || !address)
        return;
    shape->extents[shape->count++] = (struct allocation){address, size};
    shape->bytes += size;
}

static void grow(struct shape *shape, uint64_t size)
{
    shape->extents[0].size += size;
    shape->bytes += size;
}

static void add_array(struct heap_walk *walk, struct shape *shape, uint64_t pointer, uint64_t count,
                      uint64_t item_size)
{
    add(shape, walk_word(walk, pointer), times(walk_word(walk, count), item_size));
}

static uint64_t variable_size(struct heap_walk *walk, uint64_t object,
                              const struct walked_type *type)
{
    uint64_t count = walk_word(walk, object + walk->layout->walk.object_size);
    if (type->kind == PY_KIND_INT) {
        count = walk->layout->minor >= 12 ? count >> 3 : (int64_t)count < 0 ? -count : count;
        count = MAX(count, walk->layout->minor >= 11);
    }
    return times(count, type->item_size);
}

static void measure_str(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                        struct shape *shape)
{
    const struct py_layout *layout = walk->layout;
    uint32_t state = walk_word(walk, object + layout->text.state);
    uint64_t width = state >> layout->walk.text_kind_shift & 7, data = 0;
    uint64_t size = times(walk_word(walk, object + layout->walk.text_length) + 1, width);
    bool is_ascii = state & layout->text.ascii_mask;
    if (state & layout->text.compact_mask) {
        uint64_t header = is_ascii ? layout->walk.text_ascii_data : layout->text.compact_data;
        grow(shape, header + size - type->basic_size);
    } else {
        data = walk_word(walk, object + layout->text.data_pointer);
        add(shape, data, size);
    }
    uint64_t utf8 = is_ascii ? 0 : walk_word(walk, object + walk->places.text_utf8);
    if (utf8 && utf8 != data)
        add(shape, utf8, times(walk_word(walk, object + walk->places.text_utf8_size) + 1, 1));
}

/* From 3.13. The order of insertion follows the values. */
static uint64_t values_size(struct heap_walk *walk, uint64_t values)
{
    uint64_t capacity = walk_byte(walk, values);
    return (1 + capacity) * WORD + roundup(capacity, WORD);
}

static void add_values(struct heap_walk *walk, struct shape *shape, uint64_t values,
                       uint64_t capacity)
{
    if (walk->layout->minor < 11) {
        add(shape, values, capacity * WORD);
    } else if (walk->layout->minor < 13) {
        uint64_t prefix = walk_byte(walk, values - 1);
        add(shape, values - prefix, prefix + capacity * WORD);
    } else if (!walk_byte(walk, values + VALUES_ARE_EMBEDDED)) {
        add(shape, values, values_size(walk, values));
    }
}

static void measure_attributes(struct heap_walk *walk, uint64_t object,
                               const struct walked_type *type, struct shape *shape)
{
    if (walk->layout->minor >= 13) {
        if (type->flags & PY_TYPE_INLINE_VALUES)
            grow(shape, values_size(walk, object + type->basic_size));
        return;
    }
    struct keys keys;
    uint64_t values = managed_read(walk, object, type).values;
    if (values && keys_read(walk, walk_word(walk, type->address + walk->places.class_keys), &keys))
        add_values(walk, shape, values, keys.capacity);
}

static bool measure_dict(struct heap_walk *walk, uint64_t dict, struct shape *shape)
{
    /* A dict whose items come and go moves to new keys many times a second. */
    if (walk_word(walk, dict + walk->layout->dict.used) >= LARGE_CONTAINER)
        pace_refresh(walk);
    uint64_t address = walk_word(walk, dict + walk->layout->dict.keys);
    uint64_t values = walk_word(walk, dict + walk->layout->dict.values);
    struct keys keys;
    if (!keys_read(walk, address, &keys))
        return false;
    if (walk_word(walk, address) == 1) /* its count of references */
        add(shape, address, keys.size);
    if (values)
        add_values(walk, shape, values, keys.capacity);
    return true;
}

static bool measure_ordered_dict(struct heap_walk *walk, uint64_t dict, struct shape *shape)
{
    uint64_t used = walk_word(walk, dict + walk->layout->dict.used);
    uint64_t node_count = dict + walk->places.ordered_node_count;
    add_array(walk, shape, dict + walk->places.ordered_nodes, node_count, WORD);
    if (shape->count > 1) /* the array, which must fit in memory, bounds the nodes */
        shape->bytes += times(MIN(used, walk_word(walk, node_count)), ORDERED_NODE_SIZE);
    return measure_dict(walk, dict, shape);
}

static void measure_class(struct heap_walk *walk, uint64_t class,
                          const struct walked_type *metatype, struct shape *shape)
{
    if (!(walk_word(walk, class + walk->layout->type.flags) & PY_TYPE_HEAP)) {
        *shape = (struct shape){0};
        add(shape, class, walk->places.static_type_size);
        return;
    }
    grow(shape, variable_size(walk, class, metatype));
    uint64_t address = walk_word(walk, class + walk->places.class_keys);
    struct keys keys;
    if (address && keys_read(walk, address, &keys))
        add(shape, address, keys.size);
}

uint64_t ndarray_size(struct heap_walk *walk, uint64_t object)
{
    const struct py_heap_layout *places = &walk->places;
    if (!(walk_word(walk, object + places->ndarray_flags) & NDARRAY_OWNS_DATA))
        return 0;
    uint64_t sizes = walk_word(walk, object + places->ndarray_dtype) + places->dtype_sizes;
    /* In numpy 1 the alignment, which is never 0, shares a word with the size. */
    uint64_t size = walk_word(walk, sizes);
    size = size >> 32 ? (uint32_t)size : walk_word(walk, sizes + WORD);
    uint64_t lengths = walk_word(walk, object + places->ndarray_shape);
    uint32_t rank = walk_word(walk, object + places->ndarray_rank);
    for (uint32_t i = 0; i < MIN(rank, NDARRAY_RANK_MOST); i++)
        size = times(walk_word(walk, lengths + i * WORD), size);
    return size;
}

static void measure_ndarray(struct heap_walk *walk, uint64_t array, struct shape *shape)
{
    uint32_t rank = walk_word(walk, array + walk->places.ndarray_rank);
    add(shape, walk_word(walk, array + walk->places.ndarray_shape), times(rank, 2 * WORD));
    add(shape, walk_word(walk, array + walk->places.ndarray_data), ndarray_size(walk, array));
}

static void measure_buffer(struct heap_walk *walk, uint64_t object, enum py_kind kind,
                           struct shape *shape)
{
    const struct py_heap_layout *at = &walk->places;
    if (kind == PY_KIND_ARRAY) {
        uint64_t format = walk_word(walk, object + at->array_format);
        add_array(walk, shape, object + at->array_data, object + at->array_allocated,
                  walk_byte(walk, format + at->format_item_size));
    } else if (kind == PY_KIND_STRINGIO) {
        add_array(walk, shape, object + at->stringio_data, object + at->stringio_allocated,
                  sizeof(uint32_t));
    } else if (kind == PY_KIND_RING) {
        add_array(walk, shape, object + at->ring_items, object + at->ring_capacity, WORD);
    } else if (kind == PY_KIND_BYTEARRAY && at->bytearray_data != FIELD_ABSENT) {
        add_array(walk, shape, object + at->bytearray_data, object + at->bytearray_allocated, 1);
    } else if (kind == PY_KIND_BUFFERED) {
        add_array(walk, shape, object + at->buffered_data, object + at->buffered_size, 1);
    } else if (kind == PY_KIND_DECIMAL) {
        if (walk_word(walk, object + at->decimal_data) != object + at->decimal_inline_data)
            add_array(walk, shape, object + at->decimal_data, object + at->decimal_allocated, WORD);
    } else if (kind == PY_KIND_NDARRAY) {
        measure_ndarray(walk, object, shape);
    }
}

/* A list that is being sorted says that it has room for -1. */
static bool measure_list(struct heap_walk *walk, uint64_t list, struct shape *shape)
{
    uint64_t allocated = walk_word(walk, list + walk->places.list_allocated);
    if (allocated != UINT64_MAX)
        add(shape, walk_word(walk, list + walk->layout->object.list_items), times(allocated, WORD));
    return walk_word(walk, list + walk->layout->walk.object_size) <= allocated || walk->is_moving;
}

static void measure_set(struct heap_walk *walk, uint64_t set, struct shape *shape)
{
    uint64_t table = walk_word(walk, set + walk->layout->set.table);
    if (table != set + walk->places.set_inline_table)
        add(shape, table, times(walk_word(walk, set + walk->layout->set.mask) + 1, 2 * WORD));
}

static uint64_t deque_blocks(struct heap_walk *walk, uint64_t deque, const struct walked_type *type)
{
    return howmany(MIN(table_of(walk, deque, type).slot_count, COUNT_MOST), DEQUE_BLOCK_ITEMS);
}

static void measure_frame(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                          struct shape *shape)
{
    if (walk->places.frame_data == FIELD_ABSENT)
        grow(shape, type->item_size ? variable_size(walk, object, type) : 0);
    else if (type->kind == PY_KIND_GENERATOR)
        grow(shape, frame_slots_size(walk, object + walk->layout->coroutine.frame));
    else
        grow(shape, frame_slots_size(walk, walk_word(walk, object + walk->places.frame_data)));
}

static bool measure_kind(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                         struct shape *shape)
{
    switch (type->kind) {
    case PY_KIND_STR:
        measure_str(walk, object, type, shape);
        return true;
    case PY_KIND_LIST:
        return measure_list(walk, object, shape);
    case PY_KIND_DICT:
        return measure_dict(walk, object, shape);
    case PY_KIND_ORDERED_DICT:
        return measure_ordered_dict(walk, object, shape);
    case PY_KIND_SET:
        measure_set(walk, object, shape);
        return true;
    case PY_KIND_DEQUE:
        shape->bytes += deque_blocks(walk, object, type) * DEQUE_BLOCK_SIZE;
        return shape->bytes / WORD < walk->work_most / READS_PER_WORD;
    case PY_KIND_TYPE:
        measure_class(walk, object, type, shape);
        return true;
    case PY_KIND_FRAME:
    case PY_KIND_GENERATOR:
        measure_frame(walk, object, type, shape);
        return true;
    default:
        if (type->item_size)
            grow(shape, variable_size(walk, object, type));
        else if (type->kind != PY_KIND_PLAIN)
            measure_buffer(walk, object, type->kind, shape);
        return true;
    }
}

/* A target that runs may have mapped more since its mappings were read, but hardly more than it
 * had in all. */
static bool fits(struct heap_walk *walk, const struct allocation *extent)
{
    if (extent->size >= COUNT_MOST)
        return false;
    const struct space *space = walk->bulk->space;
    const struct mapping *mapping = space_mapping_at(space, extent->address);
    while (mapping && mapping->end - extent->address < extent->size && walk_spend(walk, 1))
        mapping = space_mapping_at(space, mapping->end);
    return mapping ||
           (pace_target_has_run(walk) && extent->size / WORD < walk->work_most / READS_PER_WORD);
}

bool shape_measure(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                   struct shape *shape)
{
    shape->extents[0] = (struct allocation){object - type->before, type->before + type->basic_size};
    shape->count = 1;
    shape->bytes = shape->extents[0].size;
    if (!measure_kind(walk, object, type, shape))
        return false;
    if (type->has_managed_dict)
        measure_attributes(walk, object, type, shape);
    for (size_t i = 0; i < shape->count; i++)
        if (shape->extents[i].size > ALWAYS_FITS && !fits(walk, &shape->extents[i]))
            return false;
    return true;
}

static void claim(struct heap_walk *walk, uint64_t address, uint64_t size)
{
    struct marks *marks = walk->pass.first ?: walk->pass.marks;
    survey_claim(walk->survey, address, size);
    if (marks_region(marks, address) || bulk_place(walk->bulk, address) != BULK_ABSENT)
        marks_set(marks, address, MARK_ALLOCATION, MARK_ALLOCATION);
}

static void claim_blocks(struct heap_walk *walk, uint64_t deque, const struct walked_type *type)
{
    uint64_t block = walk_word(walk, deque + walk->places.deque_block);
    for (uint64_t left = deque_blocks(walk, deque, type);
         left > 0 && is_address(block) && walk_spend(walk, 1); left--) {
        claim(walk, block, DEQUE_BLOCK_SIZE);
        block = walk_word(walk, block + DEQUE_BLOCK_SIZE - WORD);
    }
}

static void claim_nodes(struct heap_walk *walk, uint64_t dict)
{
    uint64_t nodes = walk_word(walk, dict + walk->places.ordered_nodes);
    uint64_t count = nodes ? walk_word(walk, dict + walk->places.ordered_node_count) : 0;
    for (uint64_t i = 0; i < count && walk_spend(walk, 1); i++) {
        uint64_t node = walk_word(walk, nodes + i * WORD);
        if (is_address(node))
            claim(walk, node, ORDERED_NODE_SIZE);
    }
}

/* Such a dict looks empty. */
static void note_unread_keys(struct heap_walk *walk, uint64_t dict)
{
    uint64_t keys = walk_word(walk, dict + walk->layout->dict.keys);
    if (!bulk_peek(walk->bulk, keys) && (!walk->bulk->is_live || bulk_is_swapped(walk->bulk, keys)))
        walk->unread += MIN(walk_word(walk, dict + walk->layout->dict.used), UINT32_MAX);
}

void shape_claim(struct heap_walk *walk, uint64_t object, const struct walked_type *type,
                 const struct shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        claim(walk, shape->extents[i].address, shape->extents[i].size);
    if (type->kind == PY_KIND_DICT || type->kind == PY_KIND_ORDERED_DICT)
        note_unread_keys(walk, object);
    if (type->kind == PY_KIND_DEQUE)
        claim_blocks(walk, object, type);
    else if (type->kind == PY_KIND_ORDERED_DICT)
        claim_nodes(walk, object);
}
