/* A dump of the process in a core file. */
#include "base/array.h"
#include "dump/dump_render.h"
#include "elf/core.h"

static const struct user_registers *registers_of(const struct core *core, pid_t tid)
{
    array_each(thread, core->threads) {
        if (thread->tid == tid)
            return &thread->registers;
    }
    return NULL;
}

/* By thread pointer, since a debugger outside a container records other ids than the C library has.
 * Gives an array of all the ids. */
static pid_t *match_threads(const struct core *core, struct py_thread *states)
{
    AUTO(map_free) struct map by_pointer = {0};
    pid_t *tids = NULL;
    array_each(thread, core->threads) {
        map_put(&by_pointer, thread->thread_pointer, thread->tid);
        array_push(tids, thread->tid);
    }
    array_each(state, states) {
        const uint64_t *tid = NULL;
        for (size_t gap = 0; !tid && gap <= THREAD_RECORD_MOST; gap += sizeof(uint64_t))
            tid = map_find(&by_pointer, state->ident + gap);
        state->inner_tid = tid ? *tid : 0;
    }
    return tids;
}

static void render_threads(struct renderer *renderer, struct dump_source *source,
                           const struct core *core)
{
    AUTO(py_walker_destroyp) struct py_walker *walker = py_walker_create();
    for (size_t i = 0; i < array_length(source->states); i++) {
        struct py_subject subject = dump_source_subject(source, renderer, i);
        struct snapshot *snapshot = py_walker_take(walker, &subject, source->space->memory,
                                                   registers_of(core, subject.tid));
        /* There will be no other snapshot, so this one gets the benefit of the doubt. */
        snapshot->flags |= SNAPSHOT_IN_SYSCALL;
        if (!renderer_render(renderer, source, i, snapshot))
            dump_source_threads(source, renderer)[i].caveat =
                "its frames are unreadable or corrupt";
    }
}

static bool read_process(struct renderer *renderer, struct core *core, struct error *err)
{
    AUTO(dump_source_deinit) struct dump_source source = {.space = &core->space};
    enum py_search result;
    if (!dump_source_open(&source, renderer, &result, err))
        return result == PY_ABSENT ? error_remedy(err, "give the core of a running Python") : false;
    AUTO_ARRAY pid_t *tids = match_threads(core, source.states);
    struct dump_process process = {
        .pid = core->space.pid,
        .command_line = dump_keep(renderer->dump, core->command_line),
        .executable = dump_keep(renderer->dump, core->executable),
    };
    dump_source_add(&source, renderer, process, tids, tids);
    render_threads(renderer, &source, core);
    renderer_finish(renderer);
    return true;
}

bool dump_read_core(struct dump *dump, const char *path, const struct dump_request *request,
                    struct error *err)
{
    AUTO(core_closep) struct core *core = core_open(path, err);
    if (!core)
        return false;
    dump->core = dump_keep(dump, path);
    dump->signal = core->signal;
    AUTO(renderer_deinit) struct renderer renderer;
    renderer_init(&renderer, dump, request);
    bool read = read_process(&renderer, core, err);
    struct error damage;
    if (core_check_whole(core, &damage)) {
        if (!read)
            error_prefix(err, "%s", path);
    } else if (read) {
        array_push(dump->problems, damage);
    } else {
        *err = damage;
    }
    return read;
}
