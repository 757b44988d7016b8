#include "unwind/native_frames.h"

#include "base/array.h"
#include "base/util.h"
#include "native/kernel.h"
#include "proc/copied.h"
#include "unwind/python_runs.h"

#define CACHE_LINE_SIZE 64

struct native_frames {
    const struct unwind_options *options;
    struct kernel_symbols *kernel;
    /* Reused by every sample. */
    struct native_stack stack;
    struct python_runs runs;
    struct merged_frame *merged;
};

/* Only the copy: the live stack has moved on. */
struct stack_copy {
    struct memory memory;
    const struct copied_range *range;
};

struct native_frames *native_frames_create(const struct unwind_options *options)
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

static bool read_stack_copy(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct copied_range *range = CONTAINER_OF(memory, struct stack_copy, memory)->range;
    uint64_t offset = address - range->address;
    if (offset >= range->size || size > range->size - offset) {
        errno = EFAULT;
        return false;
    }
    memcpy(buffer, (const char *)range_bytes(range) + offset, size);
    return true;
}

/* Another core wrote the copy, and each step of a walk would wait for the next cache line. */
static void prefetch(const struct copied_range *range)
{
    for (size_t at = 0; at < range->size; at += CACHE_LINE_SIZE)
        __builtin_prefetch((const char *)range_bytes(range) + at);
}

static const struct copied_range *range_or_empty(const struct snapshot *snapshot,
                                                 enum range_kind kind)
{
    static const struct copied_range empty;
    const struct copied_range *range = snapshot_range(snapshot, kind);
    return range ? range : &empty;
}

static void add_kernel_frame(struct native_frames *frames, struct place *place)
{
    array_push(frames->merged, (struct merged_frame){MERGED_KERNEL, 0, place});
}

/* A thread that leaves the CPU is copied by our hook, which the scheduler calls. /proc shows
 * neither, and a wait should have one stack whichever way it was seen. */
static void add_kernel_addresses(struct native_frames *frames, const struct snapshot *snapshot)
{
    const struct copied_range *range = range_or_empty(snapshot, RANGE_KERNEL);
    const uint64_t *addresses = range_bytes(range);
    bool in_hook = true;
    for (size_t i = 0; i < range->size / sizeof(*addresses); i++) {
        /* All but the first are return addresses, which may be past the end of their function. */
        uint64_t address = addresses[i] - (i > 0);
        if (snapshot->activity == ACTIVITY_RUNNING ||
            !kernel_is_scheduler(frames->kernel, address)) {
            add_kernel_frame(frames, kernel_place(frames->kernel, address));
        } else if (in_hook) {
            array_clear(frames->merged);
            in_hook = false;
        }
    }
}

/* BPF gives addresses, and /proc gives names. */
static void add_kernel_frames(struct native_frames *frames, const struct snapshot *snapshot)
{
    add_kernel_addresses(frames, snapshot);
    size_t depth = range_or_empty(snapshot, RANGE_KERNEL)->size / sizeof(uint64_t);
    const struct copied_range *range = snapshot_range(snapshot, RANGE_KERNEL_TEXT);
    const char *line = range ? range_bytes(range) : "";
    for (const char *end; (end = strchr(line, '\n')); line = end + 1, depth++)
        add_kernel_frame(frames, kernel_place_of_line(frames->kernel, line));
    if (depth >= SNAPSHOT_MAX_KERNEL_FRAMES)
        array_push(frames->merged, (struct merged_frame){MERGED_GAP, 0, NULL});
}

static void add_user_frames(struct native_frames *frames, struct code_map *code,
                            const struct snapshot *snapshot, const struct walk_layout *layout)
{
    static const struct user_registers unknown;
    const struct copied_range *range = range_or_empty(snapshot, RANGE_REGISTERS);
    const struct user_registers *registers =
        range->size == sizeof(unknown) ? range_bytes(range) : &unknown;
    struct stack_copy stack = {{read_stack_copy}, range_or_empty(snapshot, RANGE_STACK)};
    prefetch(stack.range);
    native_unwind(&frames->stack, code, registers, &stack.memory, snapshot->time);
    python_runs_find(&frames->runs, snapshot, layout, &stack.memory);
    native_merge(&frames->merged, &frames->stack, &frames->runs, code_map_space(code),
                 frames->options->keep_cpython_evals);
}

const struct merged_frame *native_frames_merge(struct native_frames *frames, struct code_map *code,
                                               const struct snapshot *snapshot,
                                               const struct walk_layout *layout)
{
    array_clear(frames->merged);
    if (frames->options->kernel)
        add_kernel_frames(frames, snapshot);
    if (frames->options->native) {
        add_user_frames(frames, code, snapshot, layout);
    } else {
        for (uint32_t i = 0; i < snapshot->frame_count; i++)
            array_push(frames->merged, (struct merged_frame){MERGED_PYTHON, i, NULL});
    }
    return frames->merged;
}
