#include "cpython/stack_values.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/attributes.h"
#include "proc/copied.h"
#include "proc/page_cache.h"

#define CONFIRMATIONS 2
#define STOP_MOST (250 * MILLISECOND)
/* Of the attributes in one stack. Later instances have only a mark. */
#define ATTRIBUTE_BYTES_MOST (64 * KIB)

/* In a RANGE_VALUES each is followed by its variables. */
struct packed_frame {
    uint64_t frame;
    uint64_t count;
};

/* Its name, its value and its attributes follow. */
struct packed_local {
    uint64_t address;
    uint32_t name_size, value_size;
    uint32_t attribute_count;
    uint16_t is_argument, is_unverified;
};

void py_stack_values_deinit(struct py_stack_values *values)
{
    array_each(item, values->frames)
        py_locals_free(item->locals);
    array_free(values->frames);
}

static size_t packed_size(const struct py_local *locals)
{
    size_t size = 0;
    array_each(local, locals)
        size += sizeof(struct packed_local) + strlen(local->name) + strlen(local->value);
    return size;
}

static void leave_out_attributes(struct py_local *local, const char *why)
{
    py_locals_free(TAKE(local->attributes));
    array_push(local->attributes, py_local_for_rest(why));
}

void py_stack_values_open_instances(struct py_stack_values *values, struct py_view *view,
                                    bool (*is_still)(void *context), void *context)
{
    if (values->omits_attributes)
        return;
    AUTO(map_free) struct map opened = {0};
    size_t bytes = 0;
    array_each(item, values->frames) {
        array_each(local, item->locals) {
            if (!local->address || map_find(&opened, local->address))
                continue;
            map_put(&opened, local->address, 0);
            size_t budget = bytes < ATTRIBUTE_BYTES_MOST ? values->budget : 1;
            local->attributes = py_attributes_read(values->runtime, view, local->address, budget);
            bytes += packed_size(local->attributes);
            if (local->attributes && bytes > ATTRIBUTE_BYTES_MOST)
                leave_out_attributes(local, CUT_MARK);
            if (local->attributes && !is_still(context)) {
                leave_out_attributes(local, PY_UNVERIFIED);
                return;
            }
        }
    }
}

void py_stack_values_read(struct py_stack_values *values, struct memory *live,
                          bool (*is_still)(void *context), void *context)
{
    AUTO(page_cache_destroyp) struct page_cache *pages = page_cache_create();
    struct memory *memory = page_cache_reset(pages, live);
    struct py_view view = {memory, memory, NULL};
    array_each(item, values->frames) {
        struct py_local *locals =
            py_locals_read(values->runtime, &view, item->frame, item->code, values->budget);
        if (!is_still(context)) {
            py_locals_free(locals);
            return;
        }
        item->locals = locals;
        item->is_read = true;
    }
    py_stack_values_open_instances(values, &view, is_still, context);
}

static void confirm_frame(const struct py_stack_values *values, const struct py_frame_values *item,
                          struct py_view *view)
{
    py_locals_confirm(item->locals, values->runtime, view, item->frame, item->code, values->budget);
    array_each(local, item->locals) {
        if (local->attributes)
            py_attributes_confirm(local->attributes, values->runtime, view, local->address,
                                  values->budget);
    }
}

void py_stack_values_confirm(struct py_stack_values *values, struct memory *live)
{
    AUTO(page_cache_destroyp) struct page_cache *fixed = page_cache_create();
    AUTO(page_cache_destroyp) struct page_cache *objects = page_cache_create();
    struct py_view view = {.fixed = page_cache_reset(fixed, live)};
    for (int i = 0; i < CONFIRMATIONS; i++) {
        view.objects = page_cache_reset(objects, live);
        array_each(item, values->frames)
            confirm_frame(values, item, &view);
    }
}

static void put(uint8_t **bytes, const void *data, size_t size)
{
    memcpy(array_extend(*bytes, size), data, size);
}

static void pack_locals(uint8_t **bytes, const struct py_local *locals)
{
    array_each(local, locals) {
        struct packed_local packed = {local->address,       strlen(local->name),
                                      strlen(local->value), array_length(local->attributes),
                                      local->is_argument,   local->is_unverified};
        put(bytes, &packed, sizeof(packed));
        put(bytes, local->name, packed.name_size);
        put(bytes, local->value, packed.value_size);
        pack_locals(bytes, local->attributes);
    }
}

static void pack_frame(uint8_t **bytes, const struct py_frame_values *item)
{
    put(bytes, &(struct packed_frame){item->frame, array_length(item->locals)},
        sizeof(struct packed_frame));
    pack_locals(bytes, item->locals);
}

static bool is_in_time(void *deadline)
{
    return clock_now() < *(const uint64_t *)deadline;
}

void py_stack_values_append_from(struct snapshot *snapshot, const struct py_runtime *runtime,
                                 struct memory *copy_of_live, struct memory *live, size_t budget)
{
    AUTO(py_stack_values_deinit) struct py_stack_values values = {runtime, .budget = budget};
    const struct frame_copy *copies = snapshot_frames(snapshot);
    for (const struct frame_copy *copy = copies; copy < copies + snapshot->frame_count; copy++) {
        if (copy->identity)
            array_push(values.frames, (struct py_frame_values){copy->address, .code = copy->code});
    }
    py_stack_values_read(&values, copy_of_live, is_in_time, &(uint64_t){clock_now() + STOP_MOST});
    py_stack_values_confirm(&values, live);
    AUTO_ARRAY uint8_t *bytes = NULL;
    array_each(item, values.frames) {
        size_t before = array_length(bytes);
        if (item->is_read)
            pack_frame(&bytes, item);
        if (!snapshot_has_room(snapshot, array_length(bytes)))
            array_resize(bytes, before);
    }
    if (array_length(bytes))
        snapshot_append(snapshot, RANGE_VALUES, bytes, array_length(bytes));
}

void py_stack_values_append(struct snapshot *snapshot, const struct py_runtime *runtime,
                            struct memory *live, size_t budget)
{
    py_stack_values_append_from(snapshot, runtime, live, live, budget);
}

static bool take(struct cursor *cursor, void *to, size_t size)
{
    const void *from = cursor_take(cursor, size);
    if (from)
        memcpy(to, from, size);
    return from;
}

static struct py_local *unpack_locals(struct cursor *cursor, size_t count)
{
    struct py_local *locals = NULL;
    for (struct packed_local packed; count-- > 0 && take(cursor, &packed, sizeof(packed));) {
        const char *name = cursor_take(cursor, packed.name_size);
        const char *value = cursor_take(cursor, packed.value_size);
        if (!name || !value)
            break;
        array_push(locals, (struct py_local){utf8_clean(name, packed.name_size),
                                             utf8_clean(value, packed.value_size), packed.address,
                                             unpack_locals(cursor, packed.attribute_count),
                                             .is_argument = packed.is_argument,
                                             .is_unverified = packed.is_unverified});
    }
    return locals;
}

void py_stack_values_unpack(struct py_stack_values *values, const struct copied_range *range)
{
    struct cursor cursor = cursor_over(range_bytes(range), range->size);
    for (struct packed_frame packed; take(&cursor, &packed, sizeof(packed));) {
        struct py_local *locals = unpack_locals(&cursor, packed.count);
        array_each(item, values->frames) {
            if (item->frame == packed.frame && !item->is_read) {
                item->locals = TAKE(locals);
                item->is_read = true;
            }
        }
        py_locals_free(locals);
    }
}
