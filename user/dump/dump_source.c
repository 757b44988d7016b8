/* Lists the threads of a process that is being dumped. */
#include "dump/dump_render.h"

#include "base/array.h"

/* Threads may start and end under the reader. */
#define LIST_ATTEMPTS 10

bool dump_source_open(struct dump_source *source, struct renderer *renderer, enum py_search *result,
                      struct error *err)
{
    struct space *space = source->space;
    *result = py_runtime_find(&source->runtime, space, renderer->binaries,
                              &renderer->request->targets->python_version, err);
    if (*result != PY_FOUND)
        return false;
    bool whole = false;
    for (int i = 0; i < LIST_ATTEMPTS && !whole; i++) {
        array_free(source->states);
        source->states = py_threads_list(&source->runtime, space->memory, &whole);
    }
    if (array_length(source->states) == 0) {
        *result = PY_ABSENT;
        error_set(err, "process %d has no Python threads: it is starting or ending", space->pid);
        return false;
    }
    if (!whole) {
        error_set(err, "process %d may have more threads: their list could not be read to its end",
                  space->pid);
        array_push(renderer->dump->problems, *err);
    }
    source->gils = py_gil_ranges(&source->runtime, space->memory);
    if (renderer->request->sampling->unwind.native)
        source->code = code_map_create(space, renderer->binaries);
    return true;
}

void dump_source_deinit(struct dump_source *source)
{
    array_free(source->states);
    array_free(source->gils);
    map_free(&source->short_paths);
    code_map_destroy(source->code);
    descriptors_destroy(source->descriptors);
}

/* Gives a blank state to each OS thread that has none. */
static void add_native_threads(struct dump_source *source, const pid_t *inner_tids)
{
    AUTO(map_free) struct map taken = {0};
    array_each(state, source->states)
        map_put(&taken, state->inner_tid, 0);
    for (size_t i = array_length(inner_tids); i-- > 0;) {
        if (!map_find(&taken, inner_tids[i]))
            array_push(source->states, (struct py_thread){.inner_tid = inner_tids[i]});
    }
}

void dump_source_add(struct dump_source *source, struct renderer *renderer,
                     struct dump_process process, const pid_t *tids, const pid_t *inner_tids)
{
    if (renderer->request->sampling->unwind.native_all)
        add_native_threads(source, inner_tids);
    AUTO(map_free) struct map outer = {0};
    for (size_t i = 0; i < array_length(tids); i++)
        map_put(&outer, inner_tids[i], tids[i]);
    AUTO(py_thread_names_free) struct map names = {0};
    py_thread_names_read(&names, &source->runtime, source->space->memory);

    process.version = source->runtime.version;
    array_each(state, source->states) {
        const uint64_t *tid = state->inner_tid ? map_find(&outer, state->inner_tid) : NULL;
        struct dump_thread thread = {
            .tid = tid ? *tid : 0,
            .inner_tid = state->inner_tid,
            .interpreter_id = state->interpreter_id,
            .name = dump_keep(renderer->dump, map_get_pointer(&names, state->ident)),
        };
        thread.ident = state->state ? state->ident : (uint64_t)thread.tid;
        array_push(process.threads, thread);
    }
    source->index = array_length(renderer->dump->processes);
    array_push(renderer->dump->processes, process);
}

struct py_subject dump_source_subject(const struct dump_source *source,
                                      const struct renderer *renderer, size_t thread)
{
    return (struct py_subject){
        .runtime = &source->runtime,
        .pid = source->space->pid,
        .tid = dump_source_threads(source, renderer)[thread].tid,
        .image = source->index + 1,
        .copy = renderer_copy_flags(renderer),
        .ident = source->states[thread].ident,
        .state = source->states[thread].state,
    };
}
