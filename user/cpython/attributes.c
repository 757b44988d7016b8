#include "cpython/attributes.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/code.h"
#include "cpython/object.h"

#define BASES_MOST 64
#define READS_MOST (1 << 16)

struct attribute {
    char *name;
    uint64_t value;
};

static void attributes_free(struct attribute **found)
{
    array_each(attribute, *found)
        free(attribute->name);
    array_free(*found);
}

static bool is_special(const char *name)
{
    return text_starts_with(name, "__") && text_ends_with(name, "__");
}

/* Takes the name. One more than PY_ATTRIBUTES_MAX stands for the rest. */
static void add(struct attribute **found, char *name, uint64_t value)
{
    if (name && value && !is_special(name) && array_length(*found) <= PY_ATTRIBUTES_MAX)
        array_push(*found, (struct attribute){name, value});
    else
        free(name);
}

static void add_slots(struct attribute **found, const struct py_runtime *runtime,
                      struct py_view *view, uint64_t object, uint64_t type)
{
    const struct type_layout *layout = &runtime->layout.type;
    uint64_t size = memory_word(view->fixed, type + layout->basic_size);
    uint64_t at = memory_word(view->fixed, type + layout->members);
    struct member_definition member;
    for (; at && memory_read(view->fixed, at, &member, sizeof(member)) && member.name;
         at += sizeof(member)) {
        if (member.type == MEMBER_OBJECT_OR_UNSET && member.offset < size)
            add(found, py_c_name_read(view->fixed, member.name),
                memory_word(view->objects, object + member.offset));
    }
}

/* The type and those of its bases that are classes. False for a module and for a class. */
static bool list_classes(uint64_t **classes, const struct py_runtime *runtime, struct memory *fixed,
                         uint64_t type)
{
    for (;
         py_type_flags(runtime, fixed, type) & PY_TYPE_HEAP && array_length(*classes) < BASES_MOST;
         type = memory_word(fixed, type + runtime->layout.type.base))
        array_push(*classes, type);
    AUTO_FREE char *built_in = py_type_name(runtime, fixed, type);
    return built_in && !text_equal(built_in, "module") && !text_equal(built_in, "type");
}

static struct attribute *list_attributes(const struct py_runtime *runtime, struct py_view *whole,
                                         uint64_t object)
{
    struct rationed_memory objects, fixed;
    struct py_view view = {rationed_memory_init(&objects, whole->objects, READS_MOST),
                           rationed_memory_init(&fixed, whole->fixed, READS_MOST), NULL};
    AUTO_ARRAY uint64_t *classes = NULL;
    struct attribute *found = NULL;
    if (!list_classes(&classes, runtime, view.fixed, py_type_of(runtime, view.objects, object)))
        return NULL;
    for (size_t i = array_length(classes); i-- > 0;)
        add_slots(&found, runtime, &view, object, classes[i]);
    AUTO_ARRAY struct py_item *items =
        py_instance_items(runtime, &view, object, 2UL * PY_ATTRIBUTES_MAX);
    array_each(item, items) {
        uint64_t flags =
            py_type_flags(runtime, view.fixed, py_type_of(runtime, view.objects, item->key));
        if (flags & (runtime->version.major > 2 ? PY_TYPE_UNICODE : PY_TYPE_BYTES))
            add(&found, py_str_read(runtime, view.objects, item->key, PY_NAME_MAX), item->value);
    }
    return found;
}

struct py_local *py_attributes_read(const struct py_runtime *runtime, struct py_view *view,
                                    uint64_t object, size_t budget)
{
    AUTO(attributes_free) struct attribute *found = list_attributes(runtime, view, object);
    bool is_listed = !view->vouch || view->vouch(view);
    struct py_local *attributes = NULL;
    for (size_t i = 0; i < MIN(array_length(found), PY_ATTRIBUTES_MAX); i++) {
        struct py_local attribute = py_local_describe(runtime, view, found[i].value, budget);
        attribute.name = TAKE(found[i].name);
        if (!is_listed)
            py_local_take_back(&attribute);
        array_push(attributes, attribute);
    }
    if (array_length(found) > PY_ATTRIBUTES_MAX)
        array_push(attributes, py_local_for_rest(CUT_MARK));
    return attributes;
}

static bool is_among(const struct py_local *attribute, const struct py_local *others)
{
    array_each(other, others) {
        if (other->address == attribute->address && text_equal(other->name, attribute->name))
            return text_equal(other->value, attribute->value);
    }
    return false;
}

void py_attributes_confirm(struct py_local *attributes, const struct py_runtime *runtime,
                           struct py_view *afresh, uint64_t object, size_t budget)
{
    struct py_local *again = py_attributes_read(runtime, afresh, object, budget);
    array_each(attribute, attributes) {
        if (attribute->address && !is_among(attribute, again))
            py_local_take_back(attribute);
    }
    py_locals_free(again);
}
