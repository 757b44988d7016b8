#include "cpython/script.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "cpython/object.h"
#include "cpython/threads.h"

#define FOLDERS_MOST 8
#define READS_MOST 50000

struct script_job {
    struct py_runtime runtime;
    struct py_script script;
};

void py_script_deinit(struct py_script *script)
{
    free(script->name);
    array_each(path, script->paths)
        free(*path);
    array_free(script->paths);
}

static void add_paths(struct script_job *job, struct memory *memory, uint64_t folders)
{
    const struct py_runtime *runtime = &job->runtime;
    if (!(py_type_flags(runtime, memory, py_type_of(runtime, memory, folders)) & PY_TYPE_LIST))
        return;
    uint64_t count = memory_word(memory, folders + runtime->layout.walk.object_size);
    uint64_t items = memory_word(memory, folders + runtime->layout.object.list_items);
    for (uint64_t i = 0; i < MIN(count, FOLDERS_MOST); i++) {
        uint64_t item = memory_word(memory, items + i * sizeof(uint64_t));
        AUTO_FREE char *folder = py_str_read(runtime, memory, item, PATH_MAX);
        if (folder && folder[0] == '/')
            array_push(job->script.paths, xasprintf("%s%s%s", folder, folder[1] ? "/" : "",
                                                    text_base_name(job->script.name)));
    }
}

static void run_script(void *state, struct memory *memory)
{
    struct script_job *job = state;
    const struct py_runtime *runtime = &job->runtime;
    AUTO_ARRAY uint64_t *interpreters = py_interpreters_list(runtime, memory, &(bool){0});
    if (!array_length(interpreters))
        return;
    struct rationed_memory ration;
    rationed_memory_init(&ration, memory, READS_MOST);
    memory = &ration.memory;
    uint64_t modules =
        memory_word(memory, array_last(interpreters) + runtime->layout.interp.modules);
    uint64_t main = py_dict_get(runtime, memory, modules, "__main__");
    uint64_t sys = py_dict_get(runtime, memory, modules, "sys");
    uint64_t name = py_attribute_get(runtime, memory, main, "__file__");
    job->script.name = name ? py_str_read(runtime, memory, name, PATH_MAX) : NULL;
    if (job->script.name)
        add_paths(job, memory, py_attribute_get(runtime, memory, sys, "path"));
}

static void discard_script(void *state)
{
    py_script_deinit(&((struct script_job *)state)->script);
}

struct py_script py_script_read(const struct py_runtime *runtime, struct memory *memory)
{
    struct script_job job = {.runtime = *runtime};
    MEMORY_RUN(memory, run_script, discard_script, &job);
    return job.script;
}
