#include "unwind/greenlet_stack.h"

#include "base/array.h"
#include "base/util.h"
#include "native/naming.h"
#include "proc/copied.h"

#define WORD sizeof(uint64_t)

/* The first from `frame` outwards, or NULL. */
static struct native_frame *find_role(const struct thread_stacks *stacks,
                                      struct native_frame *frame, enum site_role role)
{
    for (; frame < stacks->native->frames + array_length(stacks->native->frames); frame++)
        if (site_role(frame->site, stacks->space) == role)
            return frame;
    return NULL;
}

static void end_at(struct native_stack *native, const struct native_frame *last, bool is_root)
{
    size_t depth = last - native->frames + 1;
    array_resize(native->frames, depth);
    native->complete = is_root;
}

/* An evaluator keeps its top frame in a variable, or in a register that a callee has saved. */
static bool has_top_frame(const struct thread_stacks *stacks, uint64_t low, uint64_t high)
{
    for (uint64_t at = low; at < high; at += WORD)
        if (memory_word(stacks->copy, at) == snapshot_frames(stacks->snapshot)->address)
            return true;
    return false;
}

/* Its value stack is empty while it calls: from 3.14 a pointer says so, and before that a count. */
static bool is_shim(const struct thread_stacks *stacks, uint64_t address)
{
    const struct walk_layout *layout = stacks->layout;
    uint8_t owner = memory_word(stacks->copy, address + layout->frame_owner);
    uint64_t top = memory_word(stacks->copy, address + layout->coroutine.stack_top);
    bool is_empty =
        layout->version >= 314 ? top - address - layout->frame_locals <= WORD : !(uint32_t)top;
    return owner == OWNER_SHIM && is_empty;
}

/* Where the run ends that starts at `top` and has this shim; 0 when it fits none. */
static uint32_t find_end(const struct thread_stacks *stacks, uint64_t shim, uint32_t top)
{
    const struct snapshot *snapshot = stacks->snapshot;
    if (!is_shim(stacks, shim))
        return 0;
    uint64_t previous = memory_word(stacks->copy, shim + stacks->layout->frame_previous);
    if (!previous || previous == snapshot->base_frame)
        return snapshot->frame_count;
    for (uint32_t i = top + 1; i < snapshot->frame_count; i++)
        if (snapshot_frames(snapshot)[i].address == previous)
            return i;
    return 0;
}

static bool split_at_depth(const struct thread_stacks *stacks, struct native_frame *evaluator,
                           uint64_t depth)
{
    uint32_t top = 0, count = stacks->snapshot->frame_count;
    array_clear(stacks->runs->items);
    for (; evaluator && top < count; evaluator = find_role(stacks, evaluator + 1, SITE_EVALUATOR)) {
        uint32_t end = find_end(stacks, evaluator->high - depth, top);
        if (!end)
            return false;
        array_push(stacks->runs->items, (struct python_run){end - top, evaluator->high - depth});
        top = end;
    }
    return !evaluator && top == count;
}

/* From 3.12 a switch takes the shims out of the chain. They are still on the C stack, among the
 * remains of earlier ones, but only they lie equally deep in each of the evaluator's frames. */
static bool split_at_unlinked_shims(const struct thread_stacks *stacks,
                                    struct native_frame *evaluator)
{
    for (uint64_t depth = WORD; depth <= MIN(evaluator->high - evaluator->low, KIB); depth += WORD)
        if (split_at_depth(stacks, evaluator, depth))
            return true;
    return false;
}

static bool has_shims(const struct walk_layout *layout)
{
    return layout->frame_style != FRAMES_ON_HEAP && layout->frame_is_entry == FIELD_ABSENT;
}

uint64_t greenlet_stack_trim(const struct thread_stacks *stacks)
{
    struct native_stack *native = stacks->native;
    /* Beyond either lies a part of another greenlet's stack, which may even unwind. */
    const struct native_frame *last = find_role(stacks, native->frames, SITE_GREENLET_RESTORE);
    if (array_length(native->frames) && native->frames->site->role == SITE_GREENLET_JUMP)
        last = native->frames;
    if (last)
        end_at(native, last, false);
    const struct native_frame *root = find_role(stacks, native->frames, SITE_GREENLET_ROOT);
    if (root)
        end_at(native, root, true);
    return root ? root->low : 0;
}

void greenlet_stack_fit(const struct thread_stacks *stacks)
{
    struct native_stack *native = stacks->native;
    struct native_frame *in_switch = find_role(stacks, native->frames, SITE_GREENLET_SWITCH);
    if (!in_switch || !stacks->snapshot->frame_count)
        return;
    struct native_frame *evaluator = find_role(stacks, native->frames, SITE_EVALUATOR);
    /* A finaliser or a collection may run Python in the middle of a switch. */
    if (evaluator && evaluator < in_switch)
        return;
    if (evaluator && has_top_frame(stacks, in_switch->low, evaluator->high) &&
        (!has_shims(stacks->layout) || split_at_unlinked_shims(stacks, evaluator)))
        return;
    end_at(native, in_switch, false);
    array_clear(stacks->runs->items);
    array_push(stacks->runs->items, (struct python_run){stacks->snapshot->frame_count, 0});
}
