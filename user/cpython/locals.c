/* Pairs the slots of a frame with the names in its code object. */
#include "cpython/locals.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/code.h"
#include "cpython/object.h"
#include "cpython/values.h"

/* Bits of co_localspluskinds. */
enum slot_kind {
    SLOT_HIDDEN = 0x10, /* a comprehension's variable, outside a function */
    SLOT_CELL = 0x40,
    SLOT_FREE = 0x80,
};

struct slot {
    uint64_t name;
    uint64_t value;
    uint8_t kind;
};

static void add_names(struct slot **slots, const struct py_layout *layout, struct memory *memory,
                      uint64_t field, uint8_t kind)
{
    uint64_t tuple = memory_word(memory, field);
    uint64_t count = memory_word(memory, tuple + layout->walk.object_size);
    for (size_t i = 0; i < count && array_length(*slots) <= PY_LOCALS_MAX; i++) {
        uint64_t name = memory_word(memory, tuple + layout->object.tuple_items + i * sizeof(name));
        array_push(*slots, (struct slot){.name = name, .kind = kind});
    }
}

static struct slot *list_slots(const struct py_layout *layout, struct memory *memory, uint64_t code)
{
    struct slot *slots = NULL;
    add_names(&slots, layout, memory, code + layout->code.local_names, 0);
    if (layout->code.local_kinds == FIELD_ABSENT) {
        add_names(&slots, layout, memory, code + layout->code.cell_names, SLOT_CELL);
        add_names(&slots, layout, memory, code + layout->code.free_names, SLOT_FREE);
        return slots;
    }
    uint64_t kinds = memory_word(memory, code + layout->code.local_kinds) + layout->walk.bytes_data;
    array_each(slot, slots) {
        if (!memory_read(memory, kinds + (slot - slots), &slot->kind, sizeof(slot->kind)))
            slot->kind = 0;
    }
    return slots;
}

/* Until a frame has made its cells, their slots hold the values themselves. */
static uint64_t open_cell(const struct py_runtime *runtime, struct memory *memory, uint64_t object)
{
    AUTO_FREE char *type = py_type_name(runtime, memory, py_type_of(runtime, memory, object));
    if (!type || !text_equal(type, "cell"))
        return object;
    return memory_word(memory, object + runtime->layout.object.payload);
}

static void fill_slots(struct slot *slots, const struct py_runtime *runtime, struct memory *memory,
                       uint64_t frame)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    array_each(slot, slots) {
        uint64_t address = frame + walk->frame_locals + (slot - slots) * sizeof(address);
        slot->value = memory_word(memory, address) & ~(uint64_t)walk->reference_tags;
        if (slot->value && (slot->kind & (SLOT_CELL | SLOT_FREE)))
            slot->value = open_cell(runtime, memory, slot->value);
    }
}

/* Up to 3.10 an argument that a closure shares has two slots, under the same interned name. */
static void merge_shared_arguments(struct slot *slots)
{
    array_each(cell, slots) {
        for (struct slot *slot = slots; cell->kind == SLOT_CELL && slot < cell; slot++) {
            if (slot->name == cell->name) {
                slot->value = cell->value;
                cell->value = 0;
            }
        }
    }
}

struct py_local *py_locals_read(const struct py_runtime *runtime, struct memory *memory,
                                uint64_t frame, uint64_t code, size_t budget)
{
    const struct py_layout *layout = &runtime->layout;
    uint32_t arguments = (uint32_t)memory_word(memory, code + layout->code.arguments);
    AUTO_ARRAY struct slot *slots = list_slots(layout, memory, code);
    bool is_cut = array_length(slots) > PY_LOCALS_MAX;
    if (is_cut)
        array_resize(slots, PY_LOCALS_MAX);
    fill_slots(slots, runtime, memory, frame);
    merge_shared_arguments(slots);
    struct py_local *locals = NULL;
    array_each(slot, slots) {
        if (!slot->value || (slot->kind & SLOT_HIDDEN))
            continue;
        struct py_local local = {
            .name = py_str_read(runtime, memory, slot->name, PY_NAME_MAX) ?: xstrdup("?"),
            .value = py_value_describe(runtime, memory, slot->value, budget),
            .address = slot->value,
            .is_argument = slot - slots < arguments,
        };
        array_push(locals, local);
    }
    if (is_cut)
        array_push(locals,
                   (struct py_local){.name = xstrdup(CUT_MARK), .value = xstrdup(CUT_MARK)});
    return locals;
}

void py_locals_free(struct py_local *locals)
{
    array_each(local, locals) {
        free(local->name);
        free(local->value);
    }
    array_free(locals);
}
