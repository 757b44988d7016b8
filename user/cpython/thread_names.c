/* Threads' names, which only the threading module knows. */
#include "cpython/threads.h"

#include "base/array.h"
#include "cpython/dict.h"
#include "cpython/object.h"
#include "cpython/str.h"
#include "proc/page_cache.h"

#define NAMED_THREADS_MAX (1 << 17)
#define THREAD_NAME_MAX 256
/* The search pays its way: each name that it finds allows more reads. */
#define FIRST_READS (1 << 18)
#define READS_PER_NAME 256

static void read_names_of(struct map *names, const struct py_runtime *runtime,
                          struct rationed_memory *ration, uint64_t interpreter)
{
    struct memory *memory = &ration->memory;
    uint64_t modules = memory_word(memory, interpreter + runtime->layout.interp.modules);
    uint64_t threading = py_dict_get(runtime, memory, modules, "threading");
    uint64_t active = py_attribute_get(runtime, memory, threading, "_active");
    AUTO_ARRAY struct py_item *items = py_dict_items(runtime, memory, active, NAMED_THREADS_MAX);
    const char *attribute = runtime->version.major == 2 ? "_Thread__name" : "_name";
    array_each(item, items) {
        struct py_integer ident;
        if (!py_integer_read(runtime, memory, item->key, &ident) || ident.too_large ||
            map_find(names, ident.magnitude))
            continue;
        uint64_t object = py_attribute_get(runtime, memory, item->value, attribute);
        char *name = object ? py_str_read(runtime, memory, object, THREAD_NAME_MAX) : NULL;
        if (!name)
            continue;
        map_put_pointer(names, ident.magnitude, name);
        if (map_length(names) < NAMED_THREADS_MAX)
            ration->reads_left += READS_PER_NAME;
    }
}

void py_thread_names_read(struct map *names, const struct py_runtime *runtime,
                          struct memory *memory)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    memory = page_cache_reset(cache, memory);
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    struct rationed_memory ration;
    rationed_memory_init(&ration, memory, FIRST_READS);
    /* The oldest first: another interpreter calls whichever thread entered it "MainThread". */
    while (array_length(interpreters) > 0)
        read_names_of(names, runtime, &ration, array_pop(interpreters));
}

void py_thread_names_free(struct map *names)
{
    for (size_t i = 0; i < map_length(names); i++)
        free(map_pointer_at(names, i));
    map_free(names);
}
