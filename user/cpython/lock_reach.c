#include "cpython/lock_reach.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "cpython/locals.h"
#include "cpython/object.h"

#define ITEMS_MOST 4096
#define ATTRIBUTES_DEEP 2
#define OBJECTS_MOST 256 /* of one frame */

struct reach {
    struct py_lock_reader *reader;
    const struct py_lock_code *code;
    uint64_t **locks;
    unsigned objects;
};

/* An array. Names are interned, so their addresses can stand for them. */
static uint64_t *values_named_by(const struct py_lock_code *code, const struct py_item *items)
{
    uint64_t *values = NULL;
    array_each(item, items) {
        if (map_find(&code->names, item->key))
            array_push(values, item->value);
    }
    return values;
}

/* Remembered, since many threads run the same code, and a module may be large. */
static const uint64_t *used_globals(struct py_lock_reader *reader, const struct frame_copy *frame)
{
    uint64_t globals = memory_word(reader->objects, frame->address + reader->layout.frame_globals);
    uint64_t pair[] = {frame->code, globals}, key = hash_bytes(pair, sizeof(pair));
    if (!map_find(&reader->used_globals, key)) {
        AUTO_ARRAY struct py_item *items =
            py_dict_items(reader->runtime, reader->objects, globals, ITEMS_MOST);
        map_put_pointer(&reader->used_globals, key,
                        values_named_by(py_lock_code(reader, frame->code), items));
    }
    return map_get_pointer(&reader->used_globals, key);
}

static void visit(struct reach *reach, uint64_t object, int depth)
{
    struct py_lock_reader *reader = reach->reader;
    if (!object || reach->objects++ >= OBJECTS_MOST)
        return;
    const struct py_lock_class *class = py_lock_class_of(reader, object);
    if (class->lock) {
        array_push(*reach->locks, object);
    } else if (class->is_cell) {
        visit(reach, memory_word(reader->objects, object + reader->runtime->layout.object.payload),
              depth);
    } else if (class->is_condition) {
        visit(reach, py_lock_attribute(reader, object, "_lock"), depth);
    } else if (depth < ATTRIBUTES_DEEP) {
        struct py_view view = {reader->objects, reader->fixed, NULL};
        AUTO_ARRAY struct py_item *items =
            py_instance_items(reader->runtime, &view, object, ITEMS_MOST);
        AUTO_ARRAY uint64_t *values = values_named_by(reach->code, items);
        array_each(value, values)
            visit(reach, *value, depth + 1);
    }
}

void py_locks_in_reach(struct py_lock_reader *reader, const struct frame_copy *frame,
                       uint64_t **objects)
{
    const struct py_lock_code *code = py_lock_code(reader, frame->code);
    if (code->module != PY_IN_OTHER || !code->name || !(code->may_acquire || code->may_release))
        return;
    struct reach reach = {reader, code, objects, 0};
    const uint64_t *globals = used_globals(reader, frame);
    array_each(global, globals)
        visit(&reach, *global, 0);
    for (uint32_t slot = 0; slot < MIN(code->stack_base, PY_LOCALS_MAX); slot++)
        visit(&reach, py_lock_slot(reader, frame->address, slot), 0);
}
