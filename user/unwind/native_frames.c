#include "unwind/native_frames.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/util.h"
#include "native/kernel.h"
#include "proc/copied.h"
#include "unwind/greenlet_stack.h"
#include "unwind/stack_copy.h"

#define BEYOND_THE_COPY UINT64_MAX
#define LOAD_LOG_LAG (10 * MILLISECOND)
#define THREAD_STATE_SIZE_MAX KIB

static void add_run(struct python_runs *runs, uint32_t count, uint64_t address)
{
    array_push(runs->items, (struct python_run){count, address});
}

/* 3.12 and later: a run ends in its shim. */
static void split_at_shims(struct python_runs *runs, const struct snapshot *snapshot)
{
    const struct frame_copy *frames = snapshot_frames(snapshot);
    uint32_t count = 0;
    for (size_t i = 0; i < snapshot->frame_count && frames[i].address != snapshot->base_frame;
         i++) {
        count++;
        if (frames[i].owner >= OWNER_SHIM) {
            add_run(runs, count, frames[i].address);
            count = 0;
        }
    }
    if (count)
        add_run(runs, count, 0);
}

/* 3.11: a run ends in the frame that C called. */
static void split_at_entries(struct python_runs *runs, const struct snapshot *snapshot)
{
    uint32_t count = 0;
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        count++;
        if (snapshot_frames(snapshot)[i].flags & COPY_IS_ENTRY || i + 1 == snapshot->frame_count) {
            add_run(runs, count, 0);
            count = 0;
        }
    }
}

/* Up to 3.10: one frame each, but a generator that passes an exception on has no evaluator. */
static void split_at_each(struct python_runs *runs, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->frame_count; i++) {
        if (i > 0 && snapshot_frames(snapshot)[i].flags & COPY_SUSPENDED)
            array_last(runs->items).count++;
        else
            add_run(runs, 1, 0);
    }
}

/* The outermost CFrame is a member of the thread state, or lies just beyond a greenlet's stack. */
static bool is_root(const struct snapshot *snapshot, uint64_t greenlet_end, uint64_t cframe)
{
    return cframe - snapshot->thread_state < THREAD_STATE_SIZE_MAX ||
           (greenlet_end && cframe > greenlet_end);
}

/* A tick can fall between the linking of a CFrame and of its Python frame. Then the two chains
 * differ in length, and the runs are left without addresses. */
static void follow_cframes(const struct thread_stacks *stacks, uint64_t greenlet_end)
{
    const struct snapshot *snapshot = stacks->snapshot;
    struct python_runs *runs = stacks->runs;
    uint64_t cframe = snapshot->cframe;
    bool in_step = true;
    array_each(run, runs->items) {
        in_step &= !is_root(snapshot, greenlet_end, cframe);
        run->address = cframe ? cframe : BEYOND_THE_COPY;
        cframe = cframe ? memory_word(stacks->copy, cframe + stacks->layout->cframe_previous) : 0;
    }
    if (in_step && (!cframe || is_root(snapshot, greenlet_end, cframe) || runs->cut))
        return;
    array_each(run, runs->items)
        run->address = 0;
}

/* From 3.10 each call of the evaluator keeps something on the C stack that the Python side leads
 * to: a CFrame, and from 3.12 a shim frame. */
static void find_runs(const struct thread_stacks *stacks, uint64_t greenlet_end)
{
    const struct snapshot *snapshot = stacks->snapshot;
    const struct walk_layout *layout = stacks->layout;
    struct python_runs *runs = stacks->runs;
    array_clear(runs->items);
    runs->cut = snapshot->flags & (SNAPSHOT_TRUNCATED | SNAPSHOT_BROKEN);
    if (layout->frame_style == FRAMES_ON_HEAP) {
        split_at_each(runs, snapshot);
    } else if (layout->frame_is_entry != FIELD_ABSENT) {
        split_at_entries(runs, snapshot);
    } else {
        split_at_shims(runs, snapshot);
        return;
    }
    if (layout->thread_cframe != FIELD_ABSENT)
        follow_cframes(stacks, greenlet_end);
}

struct native_frames {
    const struct unwind_options *options;
    struct kernel_symbols *kernel;
    struct load_log *loads; /* NULL until it is asked for */
    /* Reused by every sample. */
    struct native_stack stack;
    struct python_runs runs;
    struct merged_frame *merged;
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
    load_log_close(frames->loads);
    kernel_symbols_destroy(frames->kernel);
    array_free(frames->stack.frames);
    array_free(frames->runs.items);
    array_free(frames->merged);
    free(frames);
}

bool native_frames_follow_loads(struct native_frames *frames, struct error *err)
{
    if (frames->options->native && !frames->loads)
        frames->loads = load_log_open(err);
    return frames->loads || !frames->options->native;
}

void native_frames_keep_up(struct native_frames *frames, uint64_t now)
{
    if (!frames->loads)
        return;
    load_log_update(frames->loads, now - LOAD_LOG_LAG);
    load_log_trim(frames->loads, now);
}

struct load_log *native_frames_loads(const struct native_frames *frames)
{
    return frames->loads;
}

uint32_t native_frames_copy_flags(const struct native_frames *frames)
{
    uint32_t user = frames->loads ? COPY_NATIVE : COPY_NATIVE | COPY_MAPPINGS;
    return (frames->options->native ? user : 0) | (frames->options->kernel ? COPY_KERNEL : 0);
}

static void add_kernel_frame(struct native_frames *frames, struct place *place)
{
    array_push(frames->merged, (struct merged_frame){MERGED_KERNEL, 0, place});
}

/* A thread that leaves the CPU is copied by our hook, which the scheduler calls. /proc shows
 * neither, and a wait should have one stack whichever way it was seen. */
static void add_kernel_addresses(struct native_frames *frames, const struct snapshot *snapshot)
{
    const struct copied_range *range = snapshot_range_or_empty(snapshot, RANGE_KERNEL);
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
    size_t depth = snapshot_range_or_empty(snapshot, RANGE_KERNEL)->size / sizeof(uint64_t);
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
    struct stack_copy stack = stack_copy_of(snapshot);
    code_map_go_by(code, snapshot_range(snapshot, RANGE_MAPPINGS), frames->loads);
    native_unwind(&frames->stack, code, stack.registers, &stack.memory, snapshot->time);
    const struct thread_stacks both = {snapshot,      layout,         code_map_space(code),
                                       &stack.memory, &frames->stack, &frames->runs};
    find_runs(&both, greenlet_stack_trim(&both));
    greenlet_stack_fit(&both);
    native_merge(&frames->merged, &frames->stack, &frames->runs, both.space,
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
