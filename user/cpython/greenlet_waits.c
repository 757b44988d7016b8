#include "cpython/greenlet_waits.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/code.h"
#include "cpython/environment.h"
#include "cpython/instances.h"
#include "cpython/object.h"

#define WORD sizeof(uint64_t)
#define FIELDS_MOST 16
#define LINKS_MOST (1 << 20)
#define DEQUE_BLOCK_ITEMS 64

static const struct waiting_function WAITING_FUNCTIONS[] = {
    {"/gevent/hub.py", "sleep", AWAIT_TIMER, "seconds"},
    {"/gevent/thread.py", "acquire", AWAIT_LOCK, "self"},
    {"/gevent/_socketcommon.py", "recv", AWAIT_STREAM, "self"},
    {"/gevent/_socketcommon.py", "send", AWAIT_STREAM, "self"},
    {"/gevent/_socketcommon.py", "_internal_connect", AWAIT_STREAM, "self"},
    {"/gevent/_socket3.py", "accept", AWAIT_STREAM, "self"},
    {"/gevent/_socket3.py", "recv", AWAIT_STREAM, "self"},
    {"/gevent/_socket3.py", "send", AWAIT_STREAM, "self"},
    {"/gevent/ssl.py", "read", AWAIT_STREAM, "self"},
    {"/gevent/ssl.py", "write", AWAIT_STREAM, "self"},
    {"/gevent/ssl.py", "send", AWAIT_STREAM, "self"},
    {"/gevent/ssl.py", "do_handshake", AWAIT_STREAM, "self"},
    {"/eventlet/hubs/hub.py", "switch", AWAIT_NOTHING, NULL},
    {"/eventlet/hubs/__init__.py", "trampoline", AWAIT_STREAM, "fd"},
    {"/eventlet/greenthread.py", "sleep", AWAIT_TIMER, "seconds"},
    {"/eventlet/semaphore.py", "acquire", AWAIT_SEMAPHORE, "self"},
    {"/eventlet/event.py", "wait", AWAIT_EVENT, "self"},
    {"/eventlet/queue.py", "wait", AWAIT_NOTHING, NULL},
    {"/eventlet/queue.py", "get", AWAIT_QUEUE, "self"},
    {"/eventlet/queue.py", "put", AWAIT_QUEUE, "self"},
};

/* With their subclasses. */
static const struct {
    const char *module, *name;
    enum py_await_kind kind;
} AWAITED_TYPES[] = {
    {"gevent._semaphore", "Semaphore", AWAIT_SEMAPHORE},
    {"gevent.event", "Event", AWAIT_EVENT},
    {"gevent.event", "AsyncResult", AWAIT_FUTURE},
    {"gevent.queue", "SimpleQueue", AWAIT_QUEUE},
    {"gevent.queue", "Queue", AWAIT_QUEUE},
};

/* A deque from its ob_size on. Of a list only the first two words count: its size and its items. */
struct container_head {
    uint64_t size, first_block, last_block, first_index, last_index, changes;
};

struct gevent_waiter {
    enum py_await_kind kind;
    uint64_t object;
    uint64_t field, container; /* an address in the object, and the list or deque that is there */
    size_t head_size;
    uint64_t head_hash;
    uint64_t slot, link; /* an address in the container, and the method or Waiter that is there */
    uint64_t link_field; /* where that has the greenlet */
};

struct noting {
    struct gevent_waiters *all;
    const struct py_runtime *runtime;
    struct memory *memory;
    const struct map *greenlets;
    struct gevent_waiter waiter;
};

const struct waiting_function *waiting_function_of(const struct py_runtime *runtime,
                                                   struct memory *fixed, uint64_t code)
{
    const struct walk_layout *walk = &runtime->layout.walk;
    AUTO_FREE char *file =
        py_str_read(runtime, fixed, memory_word(fixed, code + walk->code_filename), PY_NAME_MAX);
    AUTO_FREE char *name =
        py_str_read(runtime, fixed, memory_word(fixed, code + walk->code_name), PY_NAME_MAX);
    for (size_t i = 0; file && name && i < COUNT_OF(WAITING_FUNCTIONS); i++)
        if (text_ends_with(file, WAITING_FUNCTIONS[i].file) &&
            text_starts_with(name, WAITING_FUNCTIONS[i].name))
            return &WAITING_FUNCTIONS[i];
    return NULL;
}

void gevent_waiters_deinit(struct gevent_waiters *all)
{
    map_free(&all->kinds);
    map_free(&all->indexes);
    array_free(all->waiters);
}

static uint64_t find_type(const struct py_runtime *runtime, struct memory *memory,
                          const char *module, const char *name)
{
    return py_attribute_get(runtime, memory, py_module_find(runtime, memory, module), name);
}

void gevent_waiters_find_types(struct gevent_waiters *all, const struct py_runtime *runtime,
                               struct memory *memory, uint64_t **types)
{
    all->waiter_type = find_type(runtime, memory, "gevent.hub", "Waiter");
    for (size_t i = 0; all->waiter_type && i < COUNT_OF(AWAITED_TYPES); i++) {
        uint64_t base = find_type(runtime, memory, AWAITED_TYPES[i].module, AWAITED_TYPES[i].name);
        AUTO_ARRAY uint64_t *family = base ? py_type_family(runtime, memory, base) : NULL;
        array_each(type, family) {
            map_put(&all->kinds, *type, AWAITED_TYPES[i].kind);
            array_push(*types, *type);
        }
    }
}

static bool has_type_name(const struct noting *noting, uint64_t type, const char *name)
{
    AUTO_FREE char *own = py_type_name(noting->runtime, noting->memory, type);
    return own && text_equal(own, name);
}

/* Where the fields of an instance end. Their order is Cython's affair. */
static uint64_t fields_end(const struct noting *noting, uint64_t object, uint64_t type)
{
    const struct py_layout *layout = &noting->runtime->layout;
    return object + MIN(memory_word(noting->memory, type + layout->type.basic_size),
                        layout->object.payload + FIELDS_MOST * WORD);
}

/* A link is a greenlet's bound `switch`, or a Waiter. Gives where it has the greenlet, or 0. A
 * Waiter has the hub there too, but first. */
static uint64_t find_link_field(const struct noting *noting, uint64_t link)
{
    const struct py_layout *layout = &noting->runtime->layout;
    uint64_t type = py_type_of(noting->runtime, noting->memory, link);
    uint64_t first = link + layout->object.payload;
    if (has_type_name(noting, type, "builtin_function_or_method"))
        return first + WORD;
    if (type != noting->all->waiter_type &&
        memory_word(noting->memory, type + layout->type.base) != noting->all->waiter_type)
        return 0;
    size_t seen = 0;
    for (uint64_t field = first, end = fields_end(noting, link, type); field < end; field += WORD)
        if (map_find(noting->greenlets, memory_word(noting->memory, field)) && seen++)
            return field;
    return 0;
}

static void note_slot(struct noting *noting, uint64_t slot)
{
    struct gevent_waiter *waiter = &noting->waiter;
    waiter->slot = slot;
    waiter->link = memory_word(noting->memory, slot);
    waiter->link_field = find_link_field(noting, waiter->link);
    uint64_t greenlet = waiter->link_field ? memory_word(noting->memory, waiter->link_field) : 0;
    if (!map_find(noting->greenlets, greenlet) || map_find(&noting->all->indexes, greenlet))
        return;
    map_put(&noting->all->indexes, greenlet, array_length(noting->all->waiters));
    array_push(noting->all->waiters, *waiter);
}

/* A block is a link to the left, the items, and a link to the right. */
static void note_deque(struct noting *noting, struct container_head head)
{
    uint64_t block = head.first_block;
    for (uint64_t i = 0; block && i < head.size; i++) {
        uint64_t index = (head.first_index + i) % DEQUE_BLOCK_ITEMS;
        note_slot(noting, block + WORD + index * WORD);
        if (index == DEQUE_BLOCK_ITEMS - 1)
            block = memory_word(noting->memory, block + WORD + DEQUE_BLOCK_ITEMS * WORD);
    }
}

static bool read_head(const struct gevent_waiter *waiter, const struct py_runtime *runtime,
                      struct memory *memory, struct container_head *head)
{
    *head = (struct container_head){0};
    return memory_read(memory, waiter->container + runtime->layout.walk.object_size, head,
                       waiter->head_size);
}

/* A queue's items are in a deque too, and may be anything. So of deques only Waiters count. */
static bool starts_with_waiter(const struct noting *noting, struct container_head head)
{
    uint64_t first = memory_word(noting->memory, head.first_block + WORD + head.first_index * WORD);
    uint64_t type = py_type_of(noting->runtime, noting->memory, first);
    return !has_type_name(noting, type, "builtin_function_or_method") &&
           find_link_field(noting, first);
}

static void note_field(struct noting *noting, uint64_t field)
{
    struct gevent_waiter *waiter = &noting->waiter;
    waiter->field = field;
    waiter->container = memory_word(noting->memory, field);
    uint64_t type =
        waiter->container ? py_type_of(noting->runtime, noting->memory, waiter->container) : 0;
    bool is_queue = waiter->kind == AWAIT_QUEUE;
    struct container_head head;
    waiter->head_size = is_queue ? sizeof(head) : 2 * WORD;
    if (!type || !has_type_name(noting, type, is_queue ? "collections.deque" : "list") ||
        !read_head(waiter, noting->runtime, noting->memory, &head) || head.size > LINKS_MOST)
        return;
    waiter->head_hash = hash_bytes(&head, sizeof(head));
    if (is_queue && head.size && starts_with_waiter(noting, head))
        note_deque(noting, head);
    for (uint64_t i = 0; !is_queue && head.first_block && i < head.size; i++)
        note_slot(noting, head.first_block + i * WORD);
}

void gevent_waiters_add(struct gevent_waiters *all, const struct py_runtime *runtime,
                        struct memory *memory, uint64_t object, const struct map *greenlets)
{
    uint64_t type = py_type_of(runtime, memory, object);
    const uint64_t *kind = map_find(&all->kinds, type);
    if (!kind || !py_instance_is_tracked(runtime, memory, object))
        return;
    struct noting noting = {all, runtime, memory, greenlets, {.kind = *kind, .object = object}};
    uint64_t end = fields_end(&noting, object, type);
    for (uint64_t field = object + runtime->layout.object.payload; field < end; field += WORD)
        note_field(&noting, field);
}

void gevent_waiters_explain(const struct gevent_waiters *all, const struct py_runtime *runtime,
                            struct memory *objects, uint64_t greenlet, struct py_await *awaits)
{
    const uint64_t *index = map_find(&all->indexes, greenlet);
    const struct gevent_waiter *waiter = index ? &all->waiters[*index] : NULL;
    struct container_head head;
    if (!waiter || memory_word(objects, waiter->field) != waiter->container ||
        !read_head(waiter, runtime, objects, &head) ||
        hash_bytes(&head, sizeof(head)) != waiter->head_hash ||
        memory_word(objects, waiter->slot) != waiter->link ||
        memory_word(objects, waiter->link_field) != greenlet)
        return;
    awaits->kind = waiter->kind;
    awaits->object = waiter->object;
}
