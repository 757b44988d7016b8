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
    uint32_t index; /* of the word in the frame that leads to its value */
    uint8_t kind;
    bool is_argument;
};

static void add_names(struct slot **slots, const struct py_layout *layout, struct memory *memory,
                      uint64_t field, uint8_t kind)
{
    uint64_t tuple = memory_word(memory, field);
    uint64_t count = memory_word(memory, tuple + layout->walk.object_size);
    for (size_t i = 0; i < count && array_length(*slots) <= PY_LOCALS_MAX; i++) {
        uint64_t name = memory_word(memory, tuple + layout->object.tuple_items + i * sizeof(name));
        struct slot slot = {name, array_length(*slots), kind, false};
        array_push(*slots, slot);
    }
}

static struct slot *read_slots(const struct py_layout *layout, struct memory *memory, uint64_t code)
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

/* Up to 3.10 an argument that a closure shares has two slots, under the same interned name. */
static void merge_shared_arguments(struct slot *slots)
{
    array_each(cell, slots) {
        for (struct slot *slot = slots; cell->kind == SLOT_CELL && slot < cell; slot++) {
            if (slot->name == cell->name) {
                slot->index = cell->index;
                slot->kind = SLOT_CELL;
                cell->kind = SLOT_HIDDEN;
            }
        }
    }
}

/* One more than PY_LOCALS_MAX stands for the rest. */
static struct slot *list_slots(const struct py_layout *layout, struct memory *memory, uint64_t code)
{
    struct slot *slots = read_slots(layout, memory, code);
    uint32_t arguments = (uint32_t)memory_word(memory, code + layout->code.arguments);
    array_each(slot, slots)
        slot->is_argument = slot - slots < arguments;
    merge_shared_arguments(slots);
    return slots;
}

struct py_local_place py_local_find(const struct py_runtime *runtime, struct memory *fixed,
                                    uint64_t code, const char *name)
{
    AUTO_ARRAY struct slot *slots = list_slots(&runtime->layout, fixed, code);
    int32_t free_count = 0;
    array_each(slot, slots) {
        AUTO_FREE char *text = py_str_read(runtime, fixed, slot->name, strlen(name));
        bool is_free = slot->kind & SLOT_FREE;
        if (text && text_equal(text, name))
            return (struct py_local_place){true, is_free || slot->kind & SLOT_CELL, slot->index,
                                           is_free ? free_count : -1};
        free_count += is_free;
    }
    return (struct py_local_place){0};
}

/* Until a frame has made its cells, their slots hold the values themselves. */
static uint64_t open_cell(const struct py_runtime *runtime, struct py_view *view, uint64_t object)
{
    AUTO_FREE char *type =
        py_type_name(runtime, view->fixed, py_type_of(runtime, view->objects, object));
    if (!type || !text_equal(type, "cell"))
        return object;
    return memory_word(view->objects, object + runtime->layout.object.payload);
}

void py_local_take_back(struct py_local *local)
{
    free(local->value);
    local->value = xstrdup(PY_UNVERIFIED);
    local->address = 0;
    local->is_unverified = true;
    local->is_shared = false;
    py_locals_free(TAKE(local->attributes));
}

struct py_local py_local_for_rest(const char *why)
{
    return (struct py_local){xstrdup(CUT_MARK), xstrdup(why),
                             .is_unverified = text_equal(why, PY_UNVERIFIED)};
}

/* A frame that is being torn down may still point at objects that it has freed. */
struct py_local py_local_describe(const struct py_runtime *runtime, struct py_view *view,
                                  uint64_t object, size_t budget)
{
    struct py_value value = {0};
    if (object)
        value = py_value_describe(runtime, view, object, budget);
    struct py_local local = {.value = value.text, .address = object, .is_shared = value.is_mutable};
    if ((view->vouch && !view->vouch(view)) || value.has_freed_part)
        py_local_take_back(&local);
    return local;
}

static struct py_local read_slot(const struct py_runtime *runtime, struct py_view *view,
                                 uint64_t frame, const struct slot *slot, size_t budget)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    uint64_t word = frame + walk->frame_locals + slot->index * sizeof(word);
    uint64_t object = memory_word(view->objects, word) & ~(uint64_t)walk->reference_tags;
    bool is_cell = slot->kind & (SLOT_CELL | SLOT_FREE);
    if (object && is_cell)
        object = open_cell(runtime, view, object);
    struct py_local local = py_local_describe(runtime, view, object, budget);
    local.is_shared |= is_cell && !local.is_unverified;
    return local;
}

/* Without `view->objects`, no value is read. */
struct py_local *py_locals_read(const struct py_runtime *runtime, struct py_view *view,
                                uint64_t frame, uint64_t code, size_t budget)
{
    AUTO_ARRAY struct slot *slots = list_slots(&runtime->layout, view->fixed, code);
    struct py_local *locals = NULL;
    for (uint32_t i = 0; i < MIN(array_length(slots), PY_LOCALS_MAX); i++) {
        struct py_local local = {0};
        if (slots[i].kind & SLOT_HIDDEN)
            continue;
        if (view->objects)
            local = read_slot(runtime, view, frame, &slots[i], budget);
        else
            py_local_take_back(&local);
        if (!local.value)
            continue;
        local.name = py_str_read(runtime, view->fixed, slots[i].name, PY_NAME_MAX) ?: xstrdup("?");
        local.slot = i;
        local.is_argument = slots[i].is_argument;
        array_push(locals, local);
    }
    if (array_length(slots) > PY_LOCALS_MAX)
        array_push(locals, py_local_for_rest(CUT_MARK));
    return locals;
}

struct py_local *py_locals_list(const struct py_runtime *runtime, struct memory *fixed,
                                uint64_t code)
{
    return py_locals_read(runtime, &(struct py_view){.fixed = fixed}, 0, code, 0);
}

void py_locals_confirm(struct py_local *locals, const struct py_runtime *runtime,
                       struct py_view *afresh, uint64_t frame, uint64_t code, size_t budget)
{
    AUTO_ARRAY struct slot *slots = NULL;
    array_each(local, locals) {
        if (!local->is_shared)
            continue;
        slots = slots ?: list_slots(&runtime->layout, afresh->fixed, code);
        struct py_local again = {0};
        if (local->slot < array_length(slots))
            again = read_slot(runtime, afresh, frame, &slots[local->slot], budget);
        if (again.address != local->address || !again.value ||
            !text_equal(again.value, local->value))
            py_local_take_back(local);
        free(again.value);
    }
}

size_t py_locals_count(const struct py_runtime *runtime, struct memory *fixed, uint64_t code)
{
    AUTO_ARRAY struct slot *slots = read_slots(&runtime->layout, fixed, code);
    return array_length(slots);
}

void py_locals_free(struct py_local *locals)
{
    array_each(local, locals) {
        free(local->name);
        free(local->value);
        py_locals_free(local->attributes);
    }
    array_free(locals);
}
