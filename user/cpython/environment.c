#include "cpython/environment.h"

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/threads.h"
#include "proc/page_cache.h"

#define VARIABLES_MOST 32768
#define READS_MOST (4 * (size_t)VARIABLES_MOST)
#define NAME_MOST 32

uint64_t py_module_find(const struct py_runtime *runtime, struct memory *memory, const char *name)
{
    bool whole;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &whole);
    if (!whole || !array_length(interpreters))
        return 0;
    uint64_t modules =
        memory_word(memory, array_last(interpreters) + runtime->layout.interp.modules);
    return py_dict_get(runtime, memory, modules, name);
}

static bool read_start(const struct py_runtime *runtime, struct memory *memory, uint64_t object,
                       char *text, size_t size)
{
    struct py_characters bytes;
    memset(text, 0, size);
    return py_bytes_locate(runtime, memory, object, &bytes) &&
           (!bytes.count || memory_read(memory, bytes.address, text, MIN(bytes.count, size - 1)));
}

bool py_environment_read(const struct py_runtime *runtime, struct memory *memory,
                         const char *const *names, size_t count, struct py_variable *variables)
{
    AUTO(page_cache_destroyp) struct page_cache *cache = page_cache_create();
    struct rationed_memory ration;
    memory = rationed_memory_init(&ration, page_cache_reset(cache, memory), READS_MOST);
    memset(variables, 0, count * sizeof(*variables));
    /* In every version, os.environ keeps its bytes in this dict. */
    uint64_t dict =
        py_attribute_get(runtime, memory, py_module_find(runtime, memory, "posix"), "environ");
    uint64_t used;
    AUTO_ARRAY struct py_item *items = py_dict_items(runtime, memory, dict, VARIABLES_MOST);
    if (!dict || !memory_read(memory, dict + runtime->layout.dict.used, &used, sizeof(used)) ||
        used != array_length(items))
        return false;
    array_each(item, items) {
        char name[NAME_MOST];
        if (!read_start(runtime, memory, item->key, name, sizeof(name)))
            return false;
        for (size_t i = 0; i < count; i++)
            if (text_equal(name, names[i]) &&
                !read_start(runtime, memory, item->value, variables[i].value, sizeof(*variables)))
                return false;
    }
    return true;
}

void py_environment_parse(const char *block, size_t size, const char *const *names, size_t count,
                          struct py_variable *variables)
{
    memset(variables, 0, count * sizeof(*variables));
    for (const char *entry = block; entry < block + size; entry += strlen(entry) + 1) {
        size_t length = strcspn(entry, "=");
        for (size_t i = 0; entry[length] && i < count; i++)
            if (!*variables[i].value && !strncmp(entry, names[i], length) && !names[i][length])
                snprintf(variables[i].value, sizeof(*variables), "%s", entry + length + 1);
    }
}
