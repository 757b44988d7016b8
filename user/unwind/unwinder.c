#include "unwind/unwinder.h"

#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "proc/copied.h"
#include "unwind/file_names.h"
#include "unwind/imports.h"
#include "unwind/labeller.h"
#include "unwind/native_frames.h"
#include "unwind/running_task.h"

#define MEMO_SLOTS 16384
#define STALE_POSITION (UINT64_C(1) << 32)

/* Spares a frame the line table and the hash tables. */
struct memo {
    uint64_t key; /* of a likeness, a position and how its process is read, or of a place */
    frame_id frame;
};

struct unwinder {
    struct unwind_options options;
    struct profile *tables;
    struct binary_cache *binaries;
    struct code_cache *codes;
    struct file_namer files;
    struct native_frames *native; /* NULL unless native or kernel frames are wanted */
    struct labeller labeller;
    struct frame_value *values; /* array; only for its room */
    struct task_texts task_texts;
    struct trace trace;
    bool is_in_gc;
    struct py_stack stack;
    uint64_t line_format; /* of the trace's process, in bits that a position leaves free */
    struct memo memos[MEMO_SLOTS];
};

struct unwinder *unwinder_create(const struct unwind_options *options)
{
    struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
    unwinder->options = *options;
    unwinder->binaries = binary_cache_create();
    unwinder->codes = code_cache_create();
    unwinder->labeller.plan = options->plan;
    unwinder->files.options = &unwinder->options;
    if (options->native || options->kernel)
        unwinder->native = native_frames_create(&unwinder->options);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    array_free(unwinder->trace.frames);
    array_free(unwinder->values);
    task_texts_deinit(&unwinder->task_texts);
    labeller_deinit(&unwinder->labeller);
    native_frames_destroy(unwinder->native);
    file_namer_deinit(&unwinder->files);
    code_cache_destroy(unwinder->codes);
    binary_cache_destroy(unwinder->binaries);
    free(unwinder);
}

void unwinder_use_tables(struct unwinder *unwinder, struct profile *tables)
{
    if (unwinder->tables)
        memset(unwinder->memos, 0, sizeof(unwinder->memos));
    unwinder->tables = tables;
    if (unwinder->options.plan)
        labeller_order_keys(&unwinder->labeller, tables);
    profile_edit_info(tables)->tells_files_apart = !unwinder->options.verbatim_files;
}

uint32_t unwinder_copy_flags(const struct unwinder *unwinder)
{
    const struct unwind_options *options = &unwinder->options;
    return (unwinder->native ? native_frames_copy_flags(unwinder->native) : 0) |
           (options->native_all ? COPY_ALL_THREADS : 0);
}

const struct copy_program *unwinder_program(const struct unwinder *unwinder)
{
    return unwinder->options.plan ? &unwinder->options.plan->program : NULL;
}

void unwinder_explain_labels(struct unwinder *unwinder, enum explanation when)
{
    if (unwinder->options.plan)
        labeller_explain(&unwinder->labeller, when);
}

bool unwinder_expect_ticks(struct unwinder *unwinder, struct error *err)
{
    return !unwinder->native || native_frames_follow_loads(unwinder->native, err);
}

void unwinder_expect_process(struct unwinder *unwinder, struct process *process)
{
    if (unwinder->options.native)
        code_map_take_baseline(process_code_map(process, unwinder->binaries));
}

bool unwinder_trim(struct unwinder *unwinder, uint64_t now)
{
    if (unwinder->native)
        native_frames_keep_up(unwinder->native, now);
    return code_cache_trim(unwinder->codes, now);
}

struct libraries *unwinder_open_libraries(struct unwinder *unwinder, struct error *err)
{
    return libraries_create(unwinder->binaries,
                            unwinder->native ? native_frames_loads(unwinder->native) : NULL, err);
}

struct code_cache *unwinder_codes(const struct unwinder *unwinder)
{
    return unwinder->codes;
}

static string_id intern_shown_file(struct unwinder *unwinder, const char *path)
{
    return profile_intern_string(unwinder->tables, file_namer_shorten(&unwinder->files, path));
}

static frame_id intern_python(struct unwinder *unwinder, const struct process *process,
                              const struct py_frame *python, bool is_stale)
{
    const struct unwind_options *options = &unwinder->options;
    const struct py_code *code = python->code;
    struct profile *tables = unwinder->tables;
    struct frame frame = {
        .kind = FRAME_PYTHON,
        .name = profile_intern_string(tables, options->bare_names ? code->name : code->qualname),
        .first_line = code->first_line,
    };
    file_namer_name_code(&unwinder->files, &unwinder->stack, python, tables, &frame);
    if (!options->no_lines && options->function_lines)
        frame.line = code->first_line;
    else if (!options->no_lines && !is_stale)
        frame.line =
            py_code_line(code, &process_info(process)->runtime.version, python->copy->position);
    return profile_intern_frame(tables, &frame);
}

static frame_id intern_place(struct unwinder *unwinder, const struct merged_frame *merged)
{
    const struct place *place = merged->place;
    struct profile *tables = unwinder->tables;
    uint32_t line = unwinder->options.function_lines ? place->first_line : place->line;
    struct frame frame = {
        .kind = merged->kind == MERGED_KERNEL ? FRAME_KERNEL : FRAME_NATIVE,
        .name = profile_intern_string(tables, place->name),
        .file = profile_intern_string(tables, place->file),
        .short_file = intern_shown_file(unwinder, place->file[0] ? place->file : place->binary),
        .line = unwinder->options.no_lines ? 0 : line,
        .first_line = place->first_line,
        .binary = profile_intern_string(tables, place->binary),
        .build_id = profile_intern_string(tables, place->build_id),
        .offset = place->offset,
    };
    return profile_intern_frame(tables, &frame);
}

static struct memo *memo_for(struct unwinder *unwinder, uint64_t key)
{
    return &unwinder->memos[(key >> 32) % MEMO_SLOTS];
}

static void add_named(struct unwinder *unwinder, enum frame_kind kind, const char *name,
                      const struct py_frame *python)
{
    frame_id id = profile_intern_named_frame(unwinder->tables, kind, name);
    array_push(unwinder->trace.frames, (struct trace_frame){id, .python = python});
    unwinder->trace.has_gaps |= kind == FRAME_MARKER;
}

static bool is_finaliser(const struct py_code *code)
{
    return code && strcmp(code->name, "__del__") == 0;
}

static bool is_in_gc(const struct py_stack *stack, const struct snapshot *snapshot)
{
    for (size_t i = 0; snapshot->flags & SNAPSHOT_NEAR_GC && i < stack->depth; i++)
        if (is_finaliser(stack->frames[i].code))
            return true;
    return snapshot->flags & SNAPSHOT_IN_GC;
}

/* The JIT's code stores its position before it starts a collection or calls anything, but for a
 * finaliser in 3.13. */
static bool has_stale_position(const struct unwinder *unwinder, const struct py_frame *python)
{
    if (!(python->copy->flags & COPY_IN_JIT))
        return false;
    if (python == unwinder->stack.frames)
        return !unwinder->is_in_gc;
    return is_finaliser(python[-1].code);
}

static void add_python(struct unwinder *unwinder, const struct process *process,
                       const struct py_frame *python)
{
    if (!python->code) {
        add_named(unwinder, FRAME_MARKER, "[unknown]", python);
        return;
    }
    bool is_stale = has_stale_position(unwinder, python);
    uint64_t place = is_stale ? STALE_POSITION : (uint32_t)python->copy->position;
    uint64_t site = python->likeness + (place | unwinder->line_format) * GOLDEN_RATIO;
    uint64_t key = site + unwinder->files.root;
    struct memo *memo = memo_for(unwinder, key);
    if (memo->key != key) {
        frame_id frame = intern_python(unwinder, process, python, is_stale);
        key = site + unwinder->files.root; /* which may have been found to be another */
        memo = memo_for(unwinder, key);
        *memo = (struct memo){key, frame};
    }
    array_push(unwinder->trace.frames, (struct trace_frame){memo->frame, .python = python});
}

static void add_native(struct unwinder *unwinder, const struct merged_frame *merged)
{
    if (merged->kind == MERGED_GAP) {
        add_named(unwinder, FRAME_MARKER, NATIVE_GAP_NAME, NULL);
        return;
    }
    struct memo *memo = memo_for(unwinder, merged->place->hash);
    if (memo->key != merged->place->hash)
        *memo = (struct memo){merged->place->hash, intern_place(unwinder, merged)};
    array_push(unwinder->trace.frames, (struct trace_frame){memo->frame, .python = NULL});
}

static void add_merged(struct unwinder *unwinder, struct process *process,
                       const struct snapshot *snapshot)
{
    struct code_map *code =
        unwinder->options.native ? process_code_map(process, unwinder->binaries) : NULL;
    const struct merged_frame *merged = native_frames_merge(
        unwinder->native, code, snapshot, &process_info(process)->runtime.layout.walk);
    const struct py_frame *python = unwinder->stack.frames, *end = python + unwinder->stack.depth;
    array_each(frame, merged) {
        if (frame->kind != MERGED_PYTHON)
            add_native(unwinder, frame);
        else if (python < end && python->copy == &snapshot_frames(snapshot)[frame->python])
            add_python(unwinder, process, python++);
    }
}

static void describe_activity(struct trace *trace, const struct process *process,
                              const struct snapshot *snapshot)
{
    trace->holds_gil = snapshot->flags & SNAPSHOT_HOLDS_GIL;
    if (!trace_is_waiting(trace) || snapshot->flags & SNAPSHOT_OF_TASK)
        return;
    trace->wait = wait_classify(&snapshot->call, process_gils(process), process_memory(process));
    if (trace->activity == ACTIVITY_GIL_WAIT)
        trace->wait.kind = WAIT_GIL;
    trace->holds_gil &= trace->wait.kind != WAIT_GIL;
}

labels_id unwinder_label_task(struct unwinder *unwinder, const struct process *process,
                              labels_id others, const char *name, const char *coroutine)
{
    return labeller_add_task(&unwinder->labeller, process, others, name, coroutine,
                             unwinder->tables);
}

static void apply_values(struct unwinder *unwinder, const struct process *process,
                         const struct snapshot *snapshot)
{
    struct trace *trace = &unwinder->trace;
    bool is_whole = trace->verdict == PY_STACK_WHOLE && !(snapshot->flags & SNAPSHOT_VALUES_CUT);
    frame_values_list(&unwinder->values, unwinder->options.plan, snapshot, &unwinder->stack);
    imports_fold(trace, unwinder->values, unwinder->tables);
    trace->labels =
        labeller_label(&unwinder->labeller, process, unwinder->values, is_whole, unwinder->tables);
    if (unwinder->options.tasks || unwinder->options.finds_task)
        trace->task = running_task_find(snapshot, &unwinder->stack, &unwinder->task_texts);
    if (trace->task.address && unwinder->options.tasks)
        trace->labels = unwinder_label_task(unwinder, process, trace->labels, trace->task.name,
                                            trace->task.coroutine);
}

const struct trace *unwinder_trace(struct unwinder *unwinder, struct process *process,
                                   const struct snapshot *snapshot)
{
    const struct process_info *info = process_info(process);
    struct py_stack *stack = &unwinder->stack;
    py_stack_unwind(stack, unwinder->codes,
                    &(struct code_context){&info->runtime, snapshot, process_memory(process)});
    struct trace *trace = &unwinder->trace;
    array_clear(trace->frames);
    *trace = (struct trace){.subject = {info->pid, (pid_t)snapshot->tid, snapshot->interpreter},
                            .verdict = stack->verdict,
                            .frames = trace->frames,
                            .activity = snapshot->activity % ACTIVITY_COUNT};
    describe_activity(trace, process, snapshot);
    bool is_wanted =
        stack->depth || unwinder->options.native_all || snapshot->flags & SNAPSHOT_OF_WORKER;
    if (stack->verdict == PY_STACK_TORN || !is_wanted)
        return trace;
    const struct py_version *version = &info->runtime.version;
    file_namer_turn_to(&unwinder->files, process);
    unwinder->line_format = (uint64_t)(version->major << 8 | version->minor) << 40;
    unwinder->is_in_gc = !stack->is_changing && is_in_gc(stack, snapshot);
    if (stack->is_changing)
        add_named(unwinder, FRAME_MARKER, "[changing]", NULL);
    else if (unwinder->is_in_gc)
        add_named(unwinder, FRAME_GC, "[gc]", NULL);
    /* Only some looks have a C stack, and a call should have one place whichever it was. */
    bool merges = unwinder->native && !(snapshot->flags & (SNAPSHOT_IS_LOOK | SNAPSHOT_OF_TASK));
    if (merges)
        add_merged(unwinder, process, snapshot);
    for (size_t i = 0; !merges && i < stack->depth; i++)
        add_python(unwinder, process, &stack->frames[i]);
    if (unwinder->options.plan)
        apply_values(unwinder, process, snapshot);
    return trace;
}
