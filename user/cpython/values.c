/* Describes containers within a budget of characters. */
#include "cpython/values.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/text_buffer.h"
#include "base/util.h"
#include "cpython/dict.h"
#include "cpython/object.h"
#include "cpython/scalars.h"

#define DEPTH_MAX 16
#define SET_ENTRY_SIZE 16
/* The room that a cut needs, with the brackets or quotes around its dots. */
#define CUT_SIZE 5
/* An element that does not fit is described and then dropped, so length does not bound the work. */
#define VISITS_PER_CHARACTER 4
#define READS_PER_VISIT 64
/* For the empty slots of all the dicts and sets in one value. */
#define SPARE_READS (1 << 18)

struct describer {
    const struct py_runtime *runtime;
    struct memory *memory;
    uint64_t open[DEPTH_MAX]; /* the containers that are being described */
    size_t depth;
    size_t visits_left;
};

/* The first elements of a container. Only those of a dict have keys. */
struct container {
    const char *opening;
    const char *closing;
    struct py_item *items; /* array */
};

static char *describe(struct describer *describer, uint64_t object, long room);

static struct py_item *sequence_items(const struct describer *describer, uint64_t object,
                                      uint64_t first, size_t limit)
{
    struct memory *memory = describer->memory;
    uint64_t count = memory_word(memory, object + describer->runtime->layout.walk.object_size);
    struct py_item *items = NULL;
    for (size_t i = 0; i < MIN(count, limit); i++)
        array_push(items, (struct py_item){0, memory_word(memory, first + i * sizeof(uint64_t))});
    return items;
}

/* A removed element leaves a dummy: a certain str in 2.7, and an entry with hash -1 later. */
static bool is_dummy(const struct describer *describer, uint64_t entry, uint64_t key)
{
    if (describer->runtime->version.major > 2)
        return memory_word(describer->memory, entry + sizeof(key)) == UINT64_MAX;
    AUTO_FREE char *text = py_spell_bytes(describer->runtime, describer->memory, key, 16);
    return text && text_equal(text, "\"<dummy key>\"");
}

static struct py_item *set_items(const struct describer *describer, uint64_t set, size_t limit)
{
    const struct py_layout *layout = &describer->runtime->layout;
    struct memory *memory = describer->memory;
    uint64_t table = memory_word(memory, set + layout->set.table);
    uint64_t slots = memory_word(memory, set + layout->set.mask) + 1;
    limit = MIN(limit, memory_word(memory, set + layout->set.used));
    struct py_item *items = NULL;
    for (size_t i = 0; i < slots && array_length(items) < limit; i++) {
        uint64_t entry = table + i * SET_ENTRY_SIZE;
        uint64_t key;
        if (!memory_read(memory, entry + layout->set.entry_key, &key, sizeof(key)))
            break;
        if (key && !is_dummy(describer, entry, key))
            array_push(items, (struct py_item){0, key});
    }
    return items;
}

static struct container set_container(struct py_item *items, bool frozen)
{
    if (array_length(items) == 0)
        return (struct container){frozen ? "frozenset(" : "set(", ")", items};
    return (struct container){frozen ? "frozenset({" : "{", frozen ? "})" : "}", items};
}

/* `opening` is NULL when the object is no container. */
static struct container open_container(const struct describer *describer, uint64_t object,
                                       uint64_t flags, const char *type_name, size_t limit)
{
    const struct py_layout *layout = &describer->runtime->layout;
    if (flags & PY_TYPE_TUPLE) {
        uint64_t first = object + layout->object.tuple_items;
        return (struct container){"(", ")", sequence_items(describer, object, first, limit)};
    }
    if (flags & PY_TYPE_LIST) {
        uint64_t first = memory_word(describer->memory, object + layout->object.list_items);
        return (struct container){"[", "]", sequence_items(describer, object, first, limit)};
    }
    if (flags & PY_TYPE_DICT) {
        return (struct container){
            "{", "}", py_dict_items(describer->runtime, describer->memory, object, limit)};
    }
    if (!(flags & PY_TYPE_HEAP) &&
        (text_equal(type_name, "set") || text_equal(type_name, "frozenset")))
        return set_container(set_items(describer, object, limit), type_name[0] == 'f');
    return (struct container){0};
}

static char *describe_item(struct describer *describer, const struct py_item *item, long room)
{
    if (!item->key)
        return describe(describer, item->value, room);
    AUTO_FREE char *key = describe(describer, item->key, room);
    AUTO_FREE char *value = describe(describer, item->value, room);
    return xasprintf("%s: %s", key, value);
}

static void put_items(struct describer *describer, const struct py_item *items, long room,
                      FILE *out)
{
    array_each(item, items) {
        AUTO_FREE char *text = describe_item(describer, item, room);
        room -= strlen(text) + strlen(", ");
        bool cut = room <= CUT_SIZE || describer->visits_left == 0;
        fprintf(out, "%s%s", item == items ? "" : ", ", cut ? "..." : text);
        if (cut)
            break;
    }
}

static bool may_enter(const struct describer *describer, uint64_t object)
{
    for (size_t i = 0; i < describer->depth; i++) {
        if (describer->open[i] == object)
            return false;
    }
    return describer->depth < DEPTH_MAX;
}

static char *describe_container(struct describer *describer, uint64_t object,
                                const struct container *container, long room)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    fputs(container->opening, out);
    if (may_enter(describer, object)) {
        describer->open[describer->depth++] = object;
        room -= strlen(container->opening) + strlen(container->closing);
        put_items(describer, container->items, room, out);
        describer->depth--;
    } else {
        fputs("...", out);
    }
    fputs(container->closing, out);
    return text_buffer_close(&buffer);
}

static char *describe_typed(struct describer *describer, uint64_t object, uint64_t flags,
                            const char *type_name, long room)
{
    const struct py_runtime *runtime = describer->runtime;
    struct memory *memory = describer->memory;
    char *text =
        flags & PY_TYPE_HEAP ? NULL : py_spell_by_type_name(runtime, memory, object, type_name);
    if (text)
        return text;
    if (flags & (PY_TYPE_LONG | (runtime->version.major == 2 ? PY_TYPE_SMALL_INT : 0)))
        return py_spell_integer(runtime, memory, object);
    if (flags & PY_TYPE_UNICODE)
        return py_spell_unicode(runtime, memory, object, room - CUT_SIZE);
    if (flags & PY_TYPE_BYTES)
        return py_spell_bytes(runtime, memory, object, room - CUT_SIZE);
    /* An element takes three characters at least, so that many cannot fit. */
    struct container container = open_container(describer, object, flags, type_name, room / 3 + 1);
    if (container.opening) {
        text = describe_container(describer, object, &container, room);
        array_free(container.items);
        return text;
    }
    AUTO_FREE char *printable = text_printable(type_name);
    return xasprintf("<%s at 0x%" PRIx64 ">", printable, object);
}

static char *describe(struct describer *describer, uint64_t object, long room)
{
    if (room <= CUT_SIZE || describer->visits_left == 0)
        return xstrdup("...");
    describer->visits_left--;
    uint64_t type = py_type_of(describer->runtime, describer->memory, object);
    uint64_t flags = py_type_flags(describer->runtime, describer->memory, type);
    AUTO_FREE char *type_name = py_type_name(describer->runtime, describer->memory, type);
    char *text = type_name ? describe_typed(describer, object, flags, type_name, room) : NULL;
    return text ? text : xstrdup("?");
}

char *py_value_describe(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                        size_t budget)
{
    size_t visits = budget * VISITS_PER_CHARACTER;
    struct rationed_memory ration;
    struct describer describer = {
        .runtime = runtime,
        .memory = rationed_memory_init(&ration, memory, SPARE_READS + visits * READS_PER_VISIT),
        .visits_left = visits,
    };
    AUTO_FREE char *text = describe(&describer, object, budget);
    /* A container whose reads failed would pass for a shorter one. */
    return ration.reads_left ? TAKE(text) : xstrdup("...");
}
