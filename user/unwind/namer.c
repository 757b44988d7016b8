#include "unwind/namer.h"

#include <string.h>

#include "base/array.h"
#include "proc/copied.h"
#include "proc/short_path.h"
#include "unwind/native_frames.h"
#include "unwind/stack.h"

#define MEMO_SLOTS 16384

/* Spares a sample the line table and the profile's hash tables. */
struct memo {
    uint64_t key; /* of a code object and a position in it */
    frame_id frame;
};

struct namer {
    const struct sampler_options *options;
    struct binary_cache *binaries;
    struct profile *profile;
    struct code_cache *codes;
    struct short_paths *paths;
    struct native_frames *native; /* NULL unless native or kernel frames are wanted */
    struct py_stack stack;
    struct memo memos[MEMO_SLOTS];
};

struct namer *namer_create(const struct sampler_options *options, struct binary_cache *binaries)
{
    struct namer *namer = xcalloc(1, sizeof(*namer));
    namer->options = options;
    namer->binaries = binaries;
    namer->codes = code_cache_create();
    namer->paths = short_paths_create();
    if (options->unwind.native || options->unwind.kernel)
        namer->native = native_frames_create(options);
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    native_frames_destroy(namer->native);
    short_paths_destroy(namer->paths);
    code_cache_destroy(namer->codes);
    free(namer);
}

void namer_use_profile(struct namer *namer, struct profile *profile)
{
    if (namer->profile)
        memset(namer->memos, 0, sizeof(namer->memos));
    namer->profile = profile;
    if (namer->native)
        native_frames_use_profile(namer->native, profile, namer->paths);
}

bool namer_trim(struct namer *namer, uint64_t now)
{
    return code_cache_trim(namer->codes, now);
}

static uint32_t shown_line(const struct unwind_options *naming, const struct process *process,
                           const struct py_frame *frame)
{
    if (naming->no_lines)
        return 0;
    if (naming->function_lines)
        return frame->code->first_line;
    return py_code_line(frame->code, &process->runtime.version, frame->copy->position);
}

static frame_id intern_python(struct namer *namer, const struct process *process,
                              const struct py_frame *frame)
{
    const struct unwind_options *naming = &namer->options->unwind;
    const struct py_code *code = frame->code;
    struct profile *profile = namer->profile;
    const char *shown_file = naming->full_filenames
                                 ? code->filename
                                 : short_path(namer->paths, process->pid, code->filename);
    struct frame named = {
        .kind = FRAME_PYTHON,
        .name = profile_intern_string(profile, naming->bare_names ? code->name : code->qualname),
        .file = profile_intern_string(profile, code->filename),
        .short_file = profile_intern_string(profile, shown_file),
        .line = shown_line(naming, process, frame),
        .first_line = code->first_line,
    };
    return profile_intern_frame(profile, &named);
}

static frame_id marker(const struct namer *namer, const char *name)
{
    return profile_intern_named_frame(namer->profile, FRAME_MARKER, name);
}

static frame_id name_python(struct namer *namer, const struct process *process,
                            const struct py_frame *frame)
{
    if (!frame->code)
        return marker(namer, "[unknown]");
    uint64_t key = frame->identity + (uint32_t)frame->copy->position * UINT64_C(0x9e3779b97f4a7c15);
    struct memo *memo = &namer->memos[(key >> 32) % MEMO_SLOTS];
    if (memo->key != key)
        *memo = (struct memo){key, intern_python(namer, process, frame)};
    return memo->frame;
}

static void append_python(struct namer *namer, const struct process *process, frame_id **frames)
{
    const struct py_stack *stack = &namer->stack;
    for (size_t i = stack->depth; i-- > 0;)
        array_push(*frames, name_python(namer, process, &stack->frames[i]));
}

/* Says whether there is a gap among the native frames. */
static bool append_merged(struct namer *namer, struct process *process,
                          const struct snapshot *snapshot, frame_id **frames)
{
    if (namer->options->unwind.native && !process->code)
        process->code = code_map_create(&process->live.space, namer->binaries);
    const struct python_chain chain = {snapshot_frames(snapshot), snapshot->frame_count,
                                       &process->runtime.layout.walk};
    const struct merged_frame *merged =
        native_frames_merge(namer->native, process->code, snapshot, &chain);
    const struct py_frame *shown = namer->stack.frames + namer->stack.depth;
    bool has_gap = false;
    for (size_t i = array_length(merged); i-- > 0;) {
        has_gap |= merged[i].kind == MERGED_GAP;
        if (merged[i].kind != MERGED_PYTHON)
            array_push(*frames, native_frames_intern(namer->native, &merged[i], process->pid));
        else if (shown > namer->stack.frames && shown[-1].copy == &chain.frames[merged[i].python])
            array_push(*frames, name_python(namer, process, --shown));
    }
    return has_gap;
}

enum outcome namer_append(struct namer *namer, struct process *process,
                          const struct snapshot *snapshot, frame_id **frames)
{
    struct py_stack *stack = &namer->stack;
    py_stack_unwind(stack, namer->codes,
                    &(struct code_source){&process->runtime, snapshot, process_memory(process)});
    if (stack->verdict == PY_STACK_TORN)
        return OUTCOME_TORN;
    if (!stack->depth && !namer->options->unwind.native_all)
        return OUTCOME_IGNORED;
    if (stack->verdict != PY_STACK_WHOLE)
        array_push(*frames, marker(namer, stack->verdict == PY_STACK_TRUNCATED ? "[truncated]"
                                                                               : "[unreadable]"));
    bool is_cut = stack->verdict != PY_STACK_WHOLE || stack->unknown;
    if (namer->native)
        is_cut |= append_merged(namer, process, snapshot, frames);
    else
        append_python(namer, process, frames);
    return is_cut ? OUTCOME_CUT : OUTCOME_KEPT;
}
