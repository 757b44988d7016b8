/* Hands a snapshot to the unwinder, and spells its answer as a profile's frames. */
#include "sampler/native_frames.h"

#include "base/array.h"
#include "base/util.h"
#include "native/kernel.h"
#include "proc/short_path.h"
#include "sampler/python_runs.h"

struct native_frames {
    const struct sampler_options *options;
    struct kernel_symbols *kernel;
    /* Reused by every sample. */
    struct native_stack stack;
    struct python_runs runs;
    struct merged_frame *merged;

    struct profile *profile;
    struct short_paths *paths;
    uint32_t generation; /* tells the ids that places remember from those of earlier profiles */
};

struct range_view {
    uint64_t address;
    size_t size;
    const char *bytes;
};

/* Only the copy: the live stack has moved on. */
struct stack_copy {
    struct memory memory;
    struct range_view range;
};

struct native_frames *native_frames_create(const struct sampler_options *options)
{
    struct native_frames *frames = xcalloc(1, sizeof(*frames));
    frames->options = options;
    frames->kernel = kernel_symbols_create();
    return frames;
}

void native_frames_destroy(struct native_frames *frames)
{
    if (!frames)
        return;
    kernel_symbols_destroy(frames->kernel);
    array_free(frames->stack.frames);
    array_free(frames->runs.items);
    array_free(frames->merged);
    free(frames);
}

/* Empty when the snapshot has none of that kind. */
static struct range_view find_range(const struct snapshot *snapshot, enum range_kind kind)
{
    size_t at = sizeof(*snapshot) + snapshot->frame_count * sizeof(struct frame_copy);
    while (at + sizeof(struct copied_range) <= snapshot->size) {
        const struct copied_range *range = (const void *)((const char *)snapshot + at);
        at += sizeof(*range) + roundup((size_t)range->size, sizeof(uint64_t));
        if (range->kind == kind && at <= snapshot->size)
            return (struct range_view){range->address, range->size, (const char *)(range + 1)};
    }
    return (struct range_view){0};
}

static bool read_stack_copy(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct range_view *range = &CONTAINER_OF(memory, struct stack_copy, memory)->range;
    uint64_t offset = address - range->address;
    if (offset >= range->size || size > range->size - offset) {
        errno = EFAULT;
        return false;
    }
    memcpy(buffer, range->bytes + offset, size);
    return true;
}

static void add_kernel_frames(struct native_frames *frames, const struct snapshot *snapshot)
{
    struct range_view range = find_range(snapshot, RANGE_KERNEL);
    const uint64_t *addresses = (const uint64_t *)range.bytes;
    for (size_t i = 0; i < range.size / sizeof(*addresses); i++) {
        /* All but the first are return addresses, which may be past the end of their function. */
        struct place *place = kernel_place(frames->kernel, addresses[i] - (i > 0));
        array_push(frames->merged, (struct merged_frame){MERGED_KERNEL, 0, place});
    }
}

static void add_user_frames(struct native_frames *frames, struct code_map *code,
                            const struct snapshot *snapshot, const struct python_chain *chain)
{
    static const struct user_registers unknown;
    struct range_view range = find_range(snapshot, RANGE_REGISTERS);
    const struct user_registers *registers =
        range.size == sizeof(unknown) ? (const void *)range.bytes : &unknown;
    struct stack_copy stack = {{read_stack_copy}, find_range(snapshot, RANGE_STACK)};
    native_unwind(&frames->stack, code, registers, &stack.memory, snapshot->time);
    python_runs_find(&frames->runs, snapshot, chain, &stack.memory);
    native_merge(&frames->merged, &frames->stack, &frames->runs, code_map_space(code),
                 frames->options->keep_cpython_evals);
}

const struct merged_frame *native_frames_merge(struct native_frames *frames, struct code_map *code,
                                               const struct snapshot *snapshot,
                                               const struct python_chain *chain)
{
    array_clear(frames->merged);
    if (frames->options->kernel)
        add_kernel_frames(frames, snapshot);
    if (frames->options->native) {
        add_user_frames(frames, code, snapshot, chain);
    } else {
        for (uint32_t i = 0; i < chain->count; i++)
            array_push(frames->merged, (struct merged_frame){MERGED_PYTHON, i, NULL});
    }
    return frames->merged;
}

void native_frames_use_profile(struct native_frames *frames, struct profile *profile,
                               struct short_paths *paths)
{
    frames->profile = profile;
    frames->paths = paths;
    frames->generation++;
}

static frame_id intern_place(struct native_frames *frames, const struct place *place,
                             enum frame_kind kind, pid_t pid)
{
    const struct naming *naming = &frames->options->naming;
    struct profile *profile = frames->profile;
    const char *shown = place->file[0] ? place->file : place->binary;
    if (!naming->full_filenames)
        shown = short_path(frames->paths, pid, shown);
    uint32_t line = naming->function_lines ? place->first_line : place->line;
    struct frame frame = {
        .kind = kind,
        .name = profile_intern_string(profile, place->name),
        .file = profile_intern_string(profile, place->file),
        .short_file = profile_intern_string(profile, shown),
        .line = naming->no_lines ? 0 : line,
        .first_line = naming->no_lines ? 0 : place->first_line,
        .binary = profile_intern_string(profile, place->binary),
        .build_id = profile_intern_string(profile, place->build_id),
        .offset = place->offset,
    };
    return profile_intern_frame(profile, &frame);
}

frame_id native_frames_intern(struct native_frames *frames, const struct merged_frame *frame,
                              pid_t pid)
{
    struct place *place = frame->place;
    if (frame->kind == MERGED_GAP)
        return profile_intern_named_frame(frames->profile, FRAME_MARKER, NATIVE_GAP_NAME);
    if (place->memo.generation != frames->generation) {
        enum frame_kind kind = frame->kind == MERGED_KERNEL ? FRAME_KERNEL : FRAME_NATIVE;
        place->memo.id = intern_place(frames, place, kind, pid);
        place->memo.generation = frames->generation;
    }
    return place->memo.id;
}
