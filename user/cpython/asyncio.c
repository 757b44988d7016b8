/* Finds asyncio through sys.modules, which takes no symbol. */
#include "cpython/asyncio.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "cpython/object.h"
#include "proc/page_cache.h"

#define FIND_READS 1000000
#define THREAD_DICT_READS 20000
#define LOOPS_MOST 4096

/* Changes with each import. 0 when there is no such dict. */
static uint64_t stamp_of(const struct py_layout *layout, struct memory *memory, uint64_t dict)
{
    uint64_t keys = memory_word(memory, dict + layout->dict.keys);
    uint64_t parts[] = {dict, keys, memory_word(memory, keys + layout->keys.count)};
    return keys ? hash_bytes(parts, sizeof(parts)) : 0;
}

/* 0 also for the None that bars an import. */
static uint64_t find_accelerator(const struct py_runtime *runtime, struct memory *memory,
                                 uint64_t modules)
{
    uint64_t module = py_dict_get(runtime, memory, modules, "_asyncio");
    return py_attribute_get(runtime, memory, module, "Task") ? module : 0;
}

static void find_containers(struct py_asyncio *asyncio, const struct py_runtime *runtime,
                            struct memory *memory, uint64_t tasks)
{
    const char *name = py_since(&runtime->version, 12) ? "_scheduled_tasks" : "_all_tasks";
    uint64_t weak_set = py_attribute_get(runtime, memory, tasks, name);
    asyncio->weak_tasks = py_attribute_get(runtime, memory, weak_set, "data");
    asyncio->eager_tasks = py_attribute_get(runtime, memory, tasks, "_eager_tasks");
    asyncio->current_tasks = py_attribute_get(runtime, memory, tasks, "_current_tasks");
}

static void find_types(struct py_asyncio *asyncio, const struct py_runtime *runtime,
                       struct memory *memory, uint64_t tasks, uint64_t accelerator)
{
    uint64_t futures = py_attribute_get(runtime, memory, tasks, "futures");
    asyncio->task_type = py_attribute_get(runtime, memory, accelerator, "Task");
    asyncio->future_type = py_attribute_get(runtime, memory, accelerator, "Future");
    asyncio->python_task_type = py_attribute_get(runtime, memory, tasks, "_PyTask");
    asyncio->python_future_type = py_attribute_get(runtime, memory, futures, "_PyFuture");
    asyncio->gather_type = py_attribute_get(runtime, memory, tasks, "_GatheringFuture");
}

static enum py_asyncio_search find_in_package(struct py_asyncio *asyncio,
                                              const struct py_runtime *runtime,
                                              struct memory *memory, uint64_t modules,
                                              uint64_t package, struct error *err)
{
    /* The package sets this last. Until then the containers may yet be replaced. */
    if (!py_attribute_get(runtime, memory, package, "__all__"))
        return PY_ASYNCIO_ABSENT;
    uint64_t tasks = py_attribute_get(runtime, memory, package, "tasks");
    if (!tasks)
        return PY_ASYNCIO_ABSENT;
    uint64_t accelerator = find_accelerator(runtime, memory, modules);
    if (!py_asyncio_layout_load(&asyncio->layout, runtime, memory, accelerator, err))
        return PY_ASYNCIO_REFUSED;
    find_types(asyncio, runtime, memory, tasks, accelerator);
    find_containers(asyncio, runtime, memory, tasks);
    if (asyncio->weak_tasks && asyncio->current_tasks)
        return PY_ASYNCIO_FOUND;
    error_set(err, "asyncio in this CPython %s does not keep its tasks where that version does",
              runtime->version.text);
    return PY_ASYNCIO_REFUSED;
}

enum py_asyncio_search py_asyncio_find(struct py_asyncio *asyncio, const struct py_runtime *runtime,
                                       struct memory *memory, uint64_t interpreter,
                                       struct error *err)
{
    if (runtime->version.major < 3)
        return PY_ASYNCIO_ABSENT;
    uint64_t modules = memory_word(memory, interpreter + runtime->layout.interp.modules);
    uint64_t stamp = stamp_of(&runtime->layout, memory, modules);
    if (!stamp || stamp == asyncio->modules_stamp)
        return PY_ASYNCIO_ABSENT;
    *asyncio = (struct py_asyncio){.interpreter = interpreter};
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), FIND_READS);
    uint64_t package = py_dict_get(runtime, memory, modules, "asyncio");
    if (package)
        return find_in_package(asyncio, runtime, memory, modules, package, err);
    asyncio->modules_stamp = stamp;
    return PY_ASYNCIO_ABSENT;
}

static uint64_t loop_in_thread_dict(const struct py_asyncio *asyncio,
                                    const struct py_runtime *runtime, struct memory *memory,
                                    uint64_t thread_state)
{
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, memory, THREAD_DICT_READS);
    uint64_t dict = memory_word(memory, thread_state + asyncio->layout.thread_dict);
    uint64_t value = py_dict_get(runtime, memory, dict, "__asyncio_running_event_loop__");
    /* Up to 3.11 a holder keeps it beside the pid. */
    if (!value || py_since(&runtime->version, 12))
        return value;
    uint64_t holder = value + runtime->layout.object.payload;
    pid_t pid = 0;
    bool is_inherited = asyncio->fork_pid &&
                        memory_read(memory, holder + sizeof(value), &pid, sizeof(pid)) &&
                        pid != asyncio->fork_pid;
    return is_inherited ? 0 : memory_word(memory, holder);
}

uint64_t py_asyncio_running_loop(const struct py_asyncio *asyncio, const struct py_runtime *runtime,
                                 struct memory *memory, uint64_t thread_state)
{
    uint16_t slot = asyncio->layout.thread_running_loop;
    uint64_t loop = slot == FIELD_ABSENT
                        ? loop_in_thread_dict(asyncio, runtime, memory, thread_state)
                        : memory_word(memory, thread_state + slot);
    if (!loop)
        return 0;
    /* None is the only object without a body that is ever put there. */
    uint64_t type = py_type_of(runtime, memory, loop);
    bool is_bare = memory_word(memory, type + runtime->layout.type.basic_size) <=
                   runtime->layout.object.payload;
    return is_bare && !(py_type_flags(runtime, memory, type) & PY_TYPE_HEAP) ? 0 : loop;
}

uint64_t *py_asyncio_stepping_loops(const struct py_asyncio *asyncio,
                                    const struct py_runtime *runtime, struct memory *memory)
{
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, memory, THREAD_DICT_READS);
    AUTO_ARRAY struct py_item *items =
        py_dict_items(runtime, memory, asyncio->current_tasks, LOOPS_MOST);
    uint64_t *loops = NULL;
    array_each(item, items)
        array_push(loops, item->key);
    return loops;
}
