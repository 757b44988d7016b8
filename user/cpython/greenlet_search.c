/* Lists the greenlets of a heap, with what it takes to read them: their layout, the threads, and
 * the waiters of gevent's objects. */
#include "base/array.h"
#include "base/util.h"
#include "cpython/environment.h"
#include "cpython/greenlet.h"
#include "cpython/greenlet_reader.h"
#include "cpython/instances.h"
#include "cpython/object.h"
#include "cpython/task_list.h"
#include "cpython/threads.h"
#include "proc/page_cache.h"

#define OBJECTS_MOST (1 << 22)
#define FIND_READS (1 << 20)
#define WAITER_READS (1 << 26)

struct listing {
    struct py_greenlet_reader *reader;
    struct memory *memory;
    struct map greenlets; /* as keys */
    uint64_t *awaited;    /* array of gevent's locks and the like */
};

bool py_greenlets_are_likely(const struct py_runtime *runtime, struct memory *memory)
{
    /* gevent imports its event loop for its first hub. */
    static const char *const SIGNS[] = {"gevent.libev", "gevent.libuv", "eventlet"};
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), MODULE_READS_MOST);
    if (!py_since(&runtime->version, 8) || !py_module_find(runtime, memory, "greenlet"))
        return false;
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (py_module_find(runtime, memory, SIGNS[i]))
            return true;
    return false;
}

static bool take_object(void *context, uint64_t object, uint64_t type)
{
    struct listing *listing = context;
    if (map_find(&listing->reader->waiters.kinds, type))
        array_push(listing->awaited, object);
    else if (greenlet_is_genuine(&listing->reader->runtime, listing->memory, object))
        map_put(&listing->greenlets, object, 0);
    return map_length(&listing->greenlets) + array_length(listing->awaited) < OBJECTS_MOST;
}

static struct py_search_totals search_heap(struct listing *listing, struct memory *memory,
                                           const struct mapping *mappings, pid_t pid)
{
    struct py_greenlet_reader *reader = listing->reader;
    struct rationed_memory ration;
    rationed_memory_init(&ration, listing->memory, FIND_READS);
    AUTO_ARRAY uint64_t *types =
        py_type_family(&reader->runtime, &ration.memory, reader->module.type);
    gevent_waiters_find_types(&reader->waiters, &reader->runtime, &ration.memory, &types);
    return py_instances_find(&(struct py_instance_search){&reader->runtime, memory, mappings, pid,
                                                          types, reader->module.address,
                                                          take_object, listing});
}

/* A thread's main greenlet will do, which is of the base type, and there is one if there is any. */
static bool measure_listed(const struct listing *listing)
{
    struct py_greenlet_reader *reader = listing->reader;
    size_t count = map_length(&listing->greenlets);
    for (size_t i = 0; i < count && !reader->has_layout; i++) {
        uint64_t greenlet = listing->greenlets.entries[i].key;
        if (py_type_of(&reader->runtime, listing->memory, greenlet) == reader->module.type)
            reader->has_layout = greenlet_layout_measure(
                &reader->layout, &reader->runtime, listing->memory, reader->module.type, greenlet);
    }
    /* A later design could do without the pointer back, and none would be listed. */
    return reader->has_layout || (count == 0 && reader->module.major <= 3);
}

static void list_surroundings(const struct listing *listing)
{
    struct py_greenlet_reader *reader = listing->reader;
    bool whole;
    AUTO_ARRAY struct py_thread *threads =
        py_threads_list(&reader->runtime, listing->memory, &whole);
    array_each(thread, threads)
        array_push(reader->thread_states, thread->state);
    addresses_sort(reader->thread_states);
    for (size_t i = 0; whole && i < map_length(&listing->greenlets); i++)
        array_push(reader->listed, listing->greenlets.entries[i].key);
    struct rationed_memory ration;
    rationed_memory_init(&ration, listing->memory, WAITER_READS);
    array_each(object, listing->awaited)
        gevent_waiters_add(&reader->waiters, &reader->runtime, &ration.memory, *object,
                           &listing->greenlets);
}

static bool refuse(const struct py_greenlet_reader *reader, struct error *err)
{
    error_set(err, "the layout of greenlet %s on CPython %s is not known", reader->module.version,
              reader->runtime.version.text);
    if (reader->module.major < 2 || !py_since(&reader->runtime.version, 8))
        return error_remedy(err, "use greenlet 2.0 or later, on CPython 3.8 or later");
    return error_remedy(err, "look for a newer pybpf");
}

static bool check_whole(struct py_search_totals totals, struct error *err)
{
    if (totals.is_cut)
        return error_set(err, "greenlets may be missing: the heap is too large to search");
    if (totals.swapped)
        return error_set(err, "greenlets may be missing: %zu KiB of the heap are swapped out",
                         (size_t)(totals.swapped / 1024));
    return true;
}

bool py_greenlet_is_imported(struct py_greenlet_reader *reader, struct memory *memory)
{
    if (reader->module.address)
        return true;
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), FIND_READS);
    reader->module = greenlet_module_find(&reader->runtime, memory);
    return reader->module.address;
}

static void listing_deinit(struct listing *listing)
{
    map_free(&listing->greenlets);
    array_free(listing->awaited);
}

bool py_greenlets_list(struct py_greenlet_reader *reader, struct memory *memory,
                       const struct mapping *mappings, pid_t pid, uint64_t **greenlets,
                       struct error *err)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    AUTO(listing_deinit)
    struct listing listing = {reader, .memory = page_cache_reset(cache, memory)};
    if (py_context_version_offset(&reader->runtime) == FIELD_ABSENT ||
        !greenlet_module_has_bodies(&reader->module, &reader->runtime, memory))
        return refuse(reader, err);
    struct py_search_totals totals = search_heap(&listing, memory, mappings, pid);
    page_cache_reset(cache, memory);
    if (!measure_listed(&listing))
        return check_whole(totals, err) && refuse(reader, err);
    list_surroundings(&listing);
    for (size_t i = 0; i < map_length(&listing.greenlets); i++)
        array_push(*greenlets, listing.greenlets.entries[i].key);
    return check_whole(totals, err);
}
