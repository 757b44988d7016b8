/* Most of these structs are in no header that CPython installs, so the tables are not generated.
 * They hold for every 64-bit architecture. */
#include "cpython/heap_layout.h"

#include "base/text.h"
#include "base/util.h"
#include "cpython/lock_layout.h"

#define NO FIELD_ABSENT
#define WORD 8

static const struct py_known_type TYPES[] = {
    {"int", PY_KIND_INT, PY_LINK_NONE, 0},
    {"float", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"complex", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"str", PY_KIND_STR, PY_LINK_NONE, 0},
    {"bytes", PY_KIND_BYTES, PY_LINK_NONE, 0},
    {"bytearray", PY_KIND_BYTEARRAY, PY_LINK_NONE, 0},
    {"array.array", PY_KIND_ARRAY, PY_LINK_NONE, 0},
    {"_io.StringIO", PY_KIND_STRINGIO, PY_LINK_PART, 0},
    {"_io.BytesIO", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"_io.BufferedReader", PY_KIND_BUFFERED, PY_LINK_NONE, 0},
    {"_io.BufferedWriter", PY_KIND_BUFFERED, PY_LINK_NONE, 0},
    {"_io.BufferedRandom", PY_KIND_BUFFERED, PY_LINK_NONE, 0},
    {"decimal.Decimal", PY_KIND_DECIMAL, PY_LINK_NONE, 0},
    {"tuple", PY_KIND_TUPLE, PY_LINK_NONE, 0},
    {"list", PY_KIND_LIST, PY_LINK_NONE, 0},
    {"dict", PY_KIND_DICT, PY_LINK_NONE, 0},
    {"frozendict", PY_KIND_DICT, PY_LINK_NONE, 15},
    {"collections.OrderedDict", PY_KIND_ORDERED_DICT, PY_LINK_NONE, 0},
    {"set", PY_KIND_SET, PY_LINK_NONE, 0},
    {"frozenset", PY_KIND_SET, PY_LINK_NONE, 0},
    {"collections.deque", PY_KIND_DEQUE, PY_LINK_NONE, 0},
    {"_queue.SimpleQueue", PY_KIND_RING, PY_LINK_NONE, 13},
    {"_queue.SimpleQueue", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"numpy.ndarray", PY_KIND_NDARRAY, PY_LINK_NONE, 0},
    {"type", PY_KIND_TYPE, PY_LINK_NONE, 0},
    {"module", PY_KIND_MODULE, PY_LINK_PART, 0},
    {"function", PY_KIND_FUNCTION, PY_LINK_PART, 0},
    {"code", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"frame", PY_KIND_FRAME, PY_LINK_NONE, 0},
    {"generator", PY_KIND_GENERATOR, PY_LINK_PART, 0},
    {"coroutine", PY_KIND_GENERATOR, PY_LINK_PART, 0},
    {"async_generator", PY_KIND_GENERATOR, PY_LINK_PART, 0},
    {"cell", PY_KIND_PLAIN, PY_LINK_THROUGH, 0},
    {"mappingproxy", PY_KIND_PLAIN, PY_LINK_THROUGH, 0},
    {"traceback", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"BaseException", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"builtin_function_or_method", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"getset_descriptor", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"member_descriptor", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"method_descriptor", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"classmethod_descriptor", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"wrapper_descriptor", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"re.Pattern", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"weakref", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"weakproxy", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"weakcallableproxy", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"weakref.ReferenceType", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"weakref.ProxyType", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"weakref.CallableProxyType", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"functools._lru_cache_wrapper", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"functools._lru_list_elem", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"_thread._local", PY_KIND_PLAIN, PY_LINK_PART, 0},
    {"_thread._localdummy", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"Context", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"_contextvars.Context", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"ContextVar", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"_contextvars.ContextVar", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"hamt", PY_KIND_PLAIN, PY_LINK_NONE, 0},
    {"hamt_array_node", PY_KIND_PLAIN, PY_LINK_THROUGH, 0},
    {"hamt_bitmap_node", PY_KIND_HAMT_NODE, PY_LINK_NONE, 0},
    {"hamt_collision_node", PY_KIND_HAMT_NODE, PY_LINK_NONE, 0},
    {"greenlet.greenlet", PY_KIND_PLAIN, PY_LINK_NONE, 0},
};

static const struct py_field FIELDS[] = {
    {"bytearray", 15, 0, 5, PY_LINK_PART, NULL},
    {"_io.StringIO", 0, 0, 0, PY_LINK_NONE, NULL},
    {"_io.StringIO", 12, 13, 6, PY_LINK_NONE, NULL}, /* into its writer's buffer, even once freed */
    {"_io.StringIO", 14, 0, 5, PY_LINK_STRUCT, NULL},
    {"_io.BufferedReader", 0, 0, 0, PY_LINK_NAMED, ".raw"},
    {"_io.BufferedWriter", 0, 0, 0, PY_LINK_NAMED, ".raw"},
    {"_io.BufferedRandom", 0, 0, 0, PY_LINK_NAMED, ".raw"},
    {"_queue.SimpleQueue", 0, 12, 2, PY_LINK_THROUGH, NULL},
    {"numpy.ndarray", 0, 0, 4, PY_LINK_THROUGH, NULL}, /* its base */
    {"numpy.ndarray", 0, 0, 5, PY_LINK_PART, NULL},    /* its dtype */
    {"type", 0, 0, 40, PY_LINK_PART, NULL},            /* tp_bases, tp_mro and tp_subclasses */
    {"type", 0, 0, 41, PY_LINK_PART, NULL},
    {"type", 0, 0, 43, PY_LINK_PART, NULL},
    {"function", 0, 9, 1, PY_LINK_GLOBALS, ".__globals__"},
    {"function", 0, 9, 2, PY_LINK_NAMED, ".__defaults__"},
    {"function", 0, 9, 3, PY_LINK_NAMED, ".__kwdefaults__"},
    {"function", 10, 0, 0, PY_LINK_GLOBALS, ".__globals__"},
    {"function", 10, 0, 5, PY_LINK_NAMED, ".__defaults__"},
    {"function", 10, 0, 6, PY_LINK_NAMED, ".__kwdefaults__"},
    {"frame", 0, 10, 1, PY_LINK_THROUGH, NULL}, /* f_back */
    {"frame", 11, 0, 0, PY_LINK_THROUGH, NULL},
    {"frame", 13, 0, 4, PY_LINK_PART, NULL}, /* what was set through f_locals, and a copy of it */
    {"frame", 13, 0, 5, PY_LINK_PART, NULL},
    {"generator", 0, 10, 0, PY_LINK_THROUGH, NULL},
    {"coroutine", 0, 10, 0, PY_LINK_THROUGH, NULL},
    {"async_generator", 0, 10, 0, PY_LINK_THROUGH, NULL},
    {"traceback", 0, 0, 0, PY_LINK_THROUGH, NULL},
    {"traceback", 0, 0, 1, PY_LINK_THROUGH, NULL},
    {"BaseException", 0, 0, 1, PY_LINK_NAMED, ".args"},
    {"BaseException", 0, 0, -4, PY_LINK_NAMED, ".__traceback__"},
    {"BaseException", 0, 0, -3, PY_LINK_NAMED, ".__context__"},
    {"BaseException", 0, 0, -2, PY_LINK_NAMED, ".__cause__"},
    {"builtin_function_or_method", 0, 0, 1, PY_LINK_NAMED, ".__self__"},
    {"builtin_function_or_method", 0, 0, 2, PY_LINK_PART, NULL},
    {"weakref", 0, 0, 1, PY_LINK_NAMED, ".__callback__"},
    {"weakproxy", 0, 0, 1, PY_LINK_NAMED, ".<callback>"},
    {"weakcallableproxy", 0, 0, 1, PY_LINK_NAMED, ".<callback>"},
    {"weakref.ReferenceType", 0, 0, 1, PY_LINK_NAMED, ".__callback__"},
    {"weakref.ProxyType", 0, 0, 1, PY_LINK_NAMED, ".<callback>"},
    {"weakref.CallableProxyType", 0, 0, 1, PY_LINK_NAMED, ".<callback>"},
    {"functools._lru_cache_wrapper", 0, 0, 7, PY_LINK_NAMED, ".<cache>"},
    {"functools._lru_cache_wrapper", 0, 0, 9, PY_LINK_NAMED, ".__wrapped__"},
    {"functools._lru_list_elem", 0, 0, 3, PY_LINK_PART, NULL},
    {"functools._lru_list_elem", 0, 0, 4, PY_LINK_THROUGH, NULL},
    {"_thread._local", 0, 0, -2, PY_LINK_PER_THREAD, NULL},
    {"_thread._localdummy", 0, 12, 0, PY_LINK_DICT, NULL},
    {"Context", 0, 0, 1, PY_LINK_THROUGH, NULL},
    {"_contextvars.Context", 0, 0, 1, PY_LINK_THROUGH, NULL},
    {"ContextVar", 0, 0, 0, PY_LINK_PART, NULL},
    {"ContextVar", 0, 0, 1, PY_LINK_NAMED, ".<default>"},
    {"_contextvars.ContextVar", 0, 0, 0, PY_LINK_PART, NULL},
    {"_contextvars.ContextVar", 0, 0, 1, PY_LINK_NAMED, ".<default>"},
    {"hamt", 0, 0, 0, PY_LINK_THROUGH, NULL},
    {"greenlet.greenlet", 0, 0, 2, PY_LINK_STRUCT, NULL},
};

const struct py_known_type *py_known_type_find(const struct py_version *version, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (version->minor >= TYPES[i].since && text_equal(TYPES[i].name, name))
            return &TYPES[i];
    return NULL;
}

const struct py_field *py_field_next(const struct py_version *version,
                                     const struct py_known_type *type, const struct py_field *after)
{
    for (const struct py_field *field = after ? after + 1 : FIELDS;
         field < FIELDS + COUNT_OF(FIELDS); field++) {
        if (version->minor >= field->since && (!field->until || version->minor <= field->until) &&
            text_equal(field->type, type->name))
            return field;
    }
    return NULL;
}

/* From the end of the header. */
#define AT(word) (layout->object.payload + (word)*WORD)

static void place_types(struct py_heap_layout *heap, const struct py_runtime *runtime)
{
    const struct py_layout *layout = &runtime->layout;
    heap->type_dict = layout->type.base + WORD;
    heap->type_weak_offset = layout->type.members - 4 * WORD;
    heap->static_type_size =
        layout->type.version + (py_since(&runtime->version, 12) ? 4 : 3) * WORD;
    heap->class_keys = layout->type.shared_keys;
    if (heap->class_keys == NO) /* 3.9 lacks 3.8's tp_print and 3.10's am_send */
        heap->class_keys = runtime->version.minor == 9 ? AT(106) : AT(107);
    heap->class_qualname = heap->class_keys - WORD;
}

static void place_containers(struct py_heap_layout *heap, const struct py_layout *layout)
{
    heap->keys_usable = layout->keys.count - WORD;
    heap->keys_log2_size = layout->keys.kind == NO ? NO : layout->keys.log2_index_bytes - 1;
    heap->list_allocated = layout->object.list_items + WORD;
    heap->set_inline_table = layout->set.table + 3 * WORD;
    heap->deque_block = AT(1);
    heap->deque_first = AT(3);
    heap->deque_state = AT(5);
    heap->ordered_nodes = layout->dict.values + 3 * WORD;
    heap->ordered_node_count = heap->ordered_nodes + WORD;
    heap->ring_items = AT(3);
    heap->ring_capacity = AT(4);
    heap->ring_used = AT(5);
}

static void place_buffers(struct py_heap_layout *heap, const struct py_runtime *runtime)
{
    const struct py_layout *layout = &runtime->layout;
    bool is_new = py_since(&runtime->version, 15);
    heap->text_utf8_size = layout->walk.text_ascii_data;
    heap->text_utf8 = heap->text_utf8_size + WORD;
    heap->bytearray_allocated = is_new ? NO : AT(1);
    heap->bytearray_data = is_new ? NO : AT(2);
    heap->array_data = AT(1);
    heap->array_allocated = AT(2);
    heap->array_format = AT(3);
    heap->format_item_size = 4;
    heap->stringio_data = AT(0);
    heap->stringio_allocated = AT(3);
    heap->buffered_data = AT(5);
    heap->buffered_size = AT(13);
    heap->decimal_allocated = AT(5);
    heap->decimal_data = AT(6);
    heap->decimal_inline_data = AT(7);
    heap->ndarray_data = AT(0);
    heap->ndarray_rank = AT(1);
    heap->ndarray_shape = AT(2);
    heap->ndarray_dtype = AT(5);
    heap->ndarray_flags = AT(6);
    heap->dtype_kind = AT(1);
    heap->dtype_sizes = AT(2);
}

struct py_heap_layout py_heap_layout_of(const struct py_runtime *runtime)
{
    const struct py_layout *layout = &runtime->layout;
    bool is_new = py_since(&runtime->version, 15);
    struct py_heap_layout heap = {
        .core = py_asyncio_layout_core(runtime),
        .module_dict = AT(0),
        .module_definition = is_new ? NO : AT(1),
        .module_state = is_new ? AT(1) : AT(2),
        .module_state_size = AT(5), /* in its definition, or from 3.15 in the module */
        .frame_data = py_since(&runtime->version, 11) ? AT(1) : NO,
        .frame_globals = py_lock_layout_of(runtime).frame_globals,
        .function_globals = py_since(&runtime->version, 10) ? AT(0) : AT(1),
    };
    heap.generator_end =
        heap.core.generator_qualname + (py_since(&runtime->version, 11) ? 2 : 4) * WORD;
    place_types(&heap, runtime);
    place_containers(&heap, layout);
    place_buffers(&heap, runtime);
    return heap;
}
