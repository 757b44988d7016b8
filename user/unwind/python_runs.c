/* From 3.10 each call of the evaluator keeps something on the C stack that the Python side leads
 * to: a CFrame, and from 3.12 a shim frame. */
#include "unwind/python_runs.h"

#include "base/array.h"
#include "base/util.h"
#include "proc/copied.h"

#define BEYOND_THE_COPY UINT64_MAX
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

/* The outermost CFrame is a member of the thread state. */
static bool is_root(const struct snapshot *snapshot, uint64_t cframe)
{
    return cframe - snapshot->thread_state < THREAD_STATE_SIZE_MAX;
}

/* A tick can fall between the linking of a CFrame and of its Python frame. Then the two chains
 * differ in length, and the runs are left without addresses. */
static void follow_cframes(struct python_runs *runs, const struct snapshot *snapshot,
                           const struct walk_layout *layout, struct memory *stack)
{
    uint64_t cframe = snapshot->cframe;
    bool in_step = true;
    array_each(run, runs->items) {
        in_step &= !is_root(snapshot, cframe);
        run->address = cframe ? cframe : BEYOND_THE_COPY;
        cframe = cframe ? memory_word(stack, cframe + layout->cframe_previous) : 0;
    }
    if (in_step && (!cframe || is_root(snapshot, cframe) || runs->cut))
        return;
    array_each(run, runs->items)
        run->address = 0;
}

void python_runs_find(struct python_runs *runs, const struct snapshot *snapshot,
                      const struct walk_layout *layout, struct memory *stack)
{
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
        follow_cframes(runs, snapshot, layout, stack);
}
