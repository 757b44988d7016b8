/* From a snapshot to a thread's frames, variables and wait. */
#include "dump/dump_render.h"

#include "base/array.h"
#include "base/clock.h"
#include "proc/copied.h"
#include "unwind/waits.h"

#define UNKNOWN_NAME "[unknown]"

void renderer_init(struct renderer *renderer, struct dump *dump, const struct dump_request *request)
{
    *renderer = (struct renderer){
        .dump = dump,
        .request = request,
        .binaries = binary_cache_create(),
        .codes = code_cache_create(),
        .paths = short_paths_create(),
        .native = native_frames_create(request->sampling),
        .pages = page_cache_create(),
        .stack = xcalloc(1, sizeof(*renderer->stack)),
    };
}

void renderer_deinit(struct renderer *renderer)
{
    array_free(renderer->names);
    map_free(&renderer->name_indexes);
    free(renderer->stack);
    page_cache_destroy(renderer->pages);
    native_frames_destroy(renderer->native);
    short_paths_destroy(renderer->paths);
    code_cache_destroy(renderer->codes);
    binary_cache_destroy(renderer->binaries);
}

uint32_t renderer_copy_flags(const struct renderer *renderer)
{
    const struct dump_request *request = renderer->request;
    return COPY_ALL_THREADS | (request->sampling->unwind.native ? COPY_NATIVE : 0) |
           (request->sampling->unwind.kernel ? COPY_KERNEL : 0) |
           (request->value_budget ? COPY_LOCALS : 0);
}

/* `path` is the dump's own. A core may come from another machine, whose packages are not here. */
static const char *shorten(struct renderer *renderer, struct dump_source *source, const char *path)
{
    if (renderer->dump->core || renderer->request->sampling->unwind.full_filenames)
        return path;
    const char *shortened = map_get_pointer(&source->short_paths, (uintptr_t)path);
    if (!shortened) {
        shortened = short_path(renderer->paths, source->space->pid, path);
        map_put_pointer(&source->short_paths, (uintptr_t)path, shortened);
    }
    return shortened;
}

static struct dump_frame named_frame(struct renderer *renderer, struct dump_source *source,
                                     const char *name, const char *path)
{
    struct dump *dump = renderer->dump;
    struct dump_frame frame = {.name = dump_keep(dump, name), .filename = dump_keep(dump, path)};
    frame.qualname = frame.name;
    frame.short_filename = shorten(renderer, source, frame.filename);
    return frame;
}

/* The names alone, made once for each code object. */
static struct dump_frame frame_of_code(struct renderer *renderer, struct dump_source *source,
                                       const struct py_frame *python)
{
    if (!python->code)
        return named_frame(renderer, source, UNKNOWN_NAME, "");
    const uint64_t *known = map_find(&renderer->name_indexes, python->identity);
    if (known)
        return renderer->names[*known];
    struct dump_frame frame =
        named_frame(renderer, source, python->code->name, python->code->filename);
    frame.qualname = dump_keep(renderer->dump, python->code->qualname);
    map_put(&renderer->name_indexes, python->identity, array_length(renderer->names));
    array_push(renderer->names, frame);
    return frame;
}

static struct dump_frame python_frame(struct renderer *renderer, struct dump_source *source,
                                      const struct py_frame *python, struct memory *memory)
{
    const struct py_code *code = python->code;
    const struct py_version *version = &source->runtime.version;
    struct dump_frame frame = frame_of_code(renderer, source, python);
    bool is_outermost = python == &renderer->stack->frames[renderer->stack->depth - 1];
    frame.is_entry = python->is_entry && !py_since(version, 12);
    frame.is_shim_entry = is_outermost || (python->is_entry && py_since(version, 12));
    if (!code)
        return frame;
    frame.line = py_code_line(code, version, python->copy->position);
    if (renderer->request->value_budget) {
        frame.locals = py_locals_read(&source->runtime, memory, python->copy->address,
                                      python->copy->code, renderer->request->value_budget);
    }
    return frame;
}

static struct dump_frame native_frame(struct renderer *renderer, struct dump_source *source,
                                      const struct merged_frame *merged)
{
    static const struct place gap = {.name = NATIVE_GAP_NAME, .file = "", .binary = ""};
    const struct place *place = merged->kind == MERGED_GAP ? &gap : merged->place;
    struct dump_frame frame =
        named_frame(renderer, source, place->name, place->file[0] ? place->file : place->binary);
    frame.module = dump_keep(renderer->dump, place->binary);
    frame.line = place->line;
    frame.is_entry = frame.is_shim_entry = true;
    return frame;
}

static struct dump_frame *render_frames(struct renderer *renderer, struct dump_source *source,
                                        const struct snapshot *snapshot)
{
    struct copied_memory copied;
    struct memory *memory = copied_memory_init(
        &copied, snapshot, page_cache_reset(renderer->pages, source->space->memory));
    struct python_chain chain = {snapshot_frames(snapshot), snapshot->frame_count,
                                 &source->runtime.layout.walk};
    const struct merged_frame *merged =
        native_frames_merge(renderer->native, source->code, snapshot, &chain);
    const struct py_frame *python = renderer->stack->frames;
    const struct py_frame *end = python + renderer->stack->depth;
    struct dump_frame *frames = NULL;
    array_reserve(frames, array_length(merged) + 1);
    if (snapshot->flags & SNAPSHOT_IN_GC)
        array_push(frames, named_frame(renderer, source, "[gc]", ""));
    array_each(item, merged) {
        if (item->kind != MERGED_PYTHON)
            array_push(frames, native_frame(renderer, source, item));
        else if (python < end && python->copy == &chain.frames[item->python])
            array_push(frames, python_frame(renderer, source, python++, memory));
    }
    return frames;
}

static struct dump_wait render_wait(struct dump *dump, struct dump_source *source,
                                    const struct snapshot *snapshot)
{
    struct wait wait = wait_classify(&snapshot->call, source->gils, source->space->memory);
    AUTO_FREE char *object =
        wait.fd >= 0 ? descriptor_describe(source->descriptors, snapshot->tid, wait.fd) : NULL;
    return (struct dump_wait){
        .state = wait_kind_name(wait.kind),
        .call = wait.call[0] ? dump_keep(dump, wait.call) : NULL,
        .object = dump_keep(dump, object),
    };
}

/* Threads are read at different moments, so the GIL is shown with its latest holder. */
static void pass_gil(const struct dump_source *source, struct dump_thread *threads,
                     struct dump_thread *holder)
{
    bool one_gil = !py_since(&source->runtime.version, 12);
    array_each(thread, threads) {
        if (one_gil || thread->interpreter_id == holder->interpreter_id)
            thread->owns_gil = thread == holder;
    }
}

static const char *caveat_of(enum py_verdict verdict)
{
    if (verdict == PY_STACK_TRUNCATED)
        return "outer frames are cut";
    return verdict == PY_STACK_BROKEN ? "outer frames are unreadable" : NULL;
}

bool renderer_render(struct renderer *renderer, struct dump_source *source, size_t thread,
                     const struct snapshot *snapshot)
{
    struct dump_thread *threads = dump_source_threads(source, renderer);
    struct dump_thread *rendered = &threads[thread];
    struct code_source codes = {&source->runtime, snapshot, source->space->memory};
    code_cache_trim(renderer->codes, clock_now());
    py_stack_unwind(renderer->stack, renderer->codes, &codes);
    if (renderer->stack->verdict == PY_STACK_TORN)
        return false;
    rendered->frames = render_frames(renderer, source, snapshot);
    rendered->caveat = caveat_of(renderer->stack->verdict);
    rendered->active = snapshot->activity != ACTIVITY_ASLEEP;
    if (!rendered->active)
        rendered->wait = render_wait(renderer->dump, source, snapshot);
    if (snapshot->flags & SNAPSHOT_HOLDS_GIL)
        pass_gil(source, threads, rendered);
    return true;
}

static bool is_blank(const struct dump_thread *thread)
{
    return array_length(thread->frames) == 0 && !thread->caveat;
}

/* A blank state is one whose thread has ended or is yet to start, or a thread's spare state in an
 * interpreter that it is not in. It stays only if it is all that is known of a living thread. */
static void drop_blank_states(struct dump_process *process)
{
    AUTO(map_free) struct map shown = {0};
    array_each(thread, process->threads) {
        if (!is_blank(thread))
            map_put(&shown, thread->tid, 0);
    }
    size_t kept = 0;
    array_each(thread, process->threads) {
        if (!is_blank(thread) || (thread->tid && !map_find(&shown, thread->tid)))
            process->threads[kept++] = *thread;
        else
            dump_frames_free(&thread->frames);
    }
    array_resize(process->threads, kept);
}

void renderer_finish(struct renderer *renderer)
{
    array_each(process, renderer->dump->processes)
        drop_blank_states(process);
}
