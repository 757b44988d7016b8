/* A snapshot is of one instant, but that instant may lie between two of the stores that link or
 * unlink a frame, and the compiler orders those as it likes. So a chain counts only if it agrees
 * with everything else that is known of it: the data stack, the C stack and the thread's root. */
#include "unwind/stack.h"

#include "proc/copied.h"

/* The shim and the _PyCFrame of one evaluator call are variables of one C function. */
#define C_FRAME_MOST 4096

struct chain {
    const struct snapshot *snapshot;
    const struct walk_layout *layout;
    const struct frame_copy *copies;
    size_t count;
};

static bool is_shim(const struct frame_copy *copy)
{
    return copy->owner >= OWNER_SHIM;
}

static bool is_cut(const struct snapshot *snapshot)
{
    return snapshot->flags & (SNAPSHOT_TRUNCATED | SNAPSHOT_BROKEN);
}

static bool is_sound(const struct frame_copy *copy, const struct py_code *code, bool has_bytecode)
{
    if (copy->owner > OWNER_LAST || copy->flags & (COPY_NOT_CODE | COPY_OFF_STACK | COPY_POPPED))
        return false;
    return !code || !has_bytecode || copy->position < code->bytecode_size;
}

/* As CPython's own _PyFrame_IsIncomplete; this also hides its trampoline under __init__. */
static bool is_being_set_up(const struct frame_copy *copy, const struct py_code *code)
{
    if (code && copy->flags & COPY_IN_JIT && py_code_runs_when_called(code))
        return false;
    return code && copy->owner == OWNER_THREAD && copy->position < code->first_traceable;
}

/* The thread's own frames lie side by side. Only a call through C, such as a finaliser's, can leave
 * a frame between two that is not in the chain. */
static bool lies_below(const struct frame_copy *caller, const struct py_code *code,
                       const struct frame_copy *callee, bool through_c)
{
    if (callee->flags & COPY_FIRST_IN_CHUNK || !code)
        return true;
    uint64_t end = caller->address + code->frame_size;
    return through_c ? end <= callee->address : end == callee->address;
}

/* Keeps the frames that are to be shown, in place. Gives how many inner copies had to go for the
 * rest to make sense. */
static size_t collect(struct py_stack *stack, const struct chain *chain)
{
    bool on_heap = chain->layout->frame_style == FRAMES_ON_HEAP;
    const struct frame_copy *callee = NULL;
    bool through_c = false;
    size_t dropped = 0;
    for (size_t i = 0; i < chain->count; i++) {
        const struct frame_copy *copy = stack->frames[i].copy;
        const struct py_code *code = stack->frames[i].code;
        if (!is_sound(copy, code, !on_heap)) {
            stack->depth = stack->unknown = 0;
            callee = NULL;
            dropped = i + 1;
            continue;
        }
        if (copy->owner == OWNER_THREAD) {
            if (callee && !lies_below(copy, code, callee, through_c)) {
                stack->depth = stack->unknown = 0;
                dropped = i;
            }
            callee = copy;
            through_c = false;
        }
        if (!is_shim(copy) && !is_being_set_up(copy, code)) {
            stack->frames[stack->depth++] = stack->frames[i];
            stack->unknown += !code;
        }
        if (on_heap || is_shim(copy) || copy->flags & COPY_IS_ENTRY) {
            if (stack->depth)
                stack->frames[stack->depth - 1].is_entry = true;
            through_c = true;
        }
    }
    return dropped;
}

/* From 3.12 greenlet takes the shims out of a chain as it switches away, the innermost first. With
 * the last one gone, the data stack alone shows that no frame is missing. */
static bool is_without_root_shim(const struct chain *chain)
{
    const struct frame_copy *root = chain->count ? &chain->copies[chain->count - 1] : NULL;
    return root && chain->layout->frame_is_entry == FIELD_ABSENT && root->owner == OWNER_THREAD &&
           root->flags & COPY_STACK_BASE;
}

/* 3.11 and 3.12: the innermost evaluator call must lead to the frame that the call before it is in.
 * Its _PyCFrame is published before it is filled. */
static bool joins_outer_call(const struct chain *chain)
{
    const struct snapshot *snapshot = chain->snapshot;
    for (size_t i = 0; i < chain->count; i++) {
        const struct frame_copy *copy = &chain->copies[i];
        /* Its shim has been taken out. */
        if (i && copy->address == snapshot->outer_frame &&
            chain->layout->frame_is_entry == FIELD_ABSENT)
            return true;
        if (!is_shim(copy) && !(copy->flags & COPY_IS_ENTRY))
            continue;
        if (is_shim(copy) && copy->address - snapshot->cframe + C_FRAME_MOST > 2 * C_FRAME_MOST)
            return false;
        if (i + 1 < chain->count)
            return copy[1].address == snapshot->outer_frame;
        return is_cut(snapshot) || !snapshot->outer_frame;
    }
    return is_cut(snapshot) ||
           (chain->count ? is_without_root_shim(chain) : !snapshot->outer_frame);
}

static bool reaches_stack_base(const struct chain *chain)
{
    for (size_t i = chain->count; i-- > 0;)
        if (chain->copies[i].owner == OWNER_THREAD)
            return chain->copies[i].flags & COPY_STACK_BASE;
    return true;
}

static bool reaches_root(const struct chain *chain, const struct py_stack *stack)
{
    const struct frame_copy *root = &chain->copies[chain->count - 1];
    if (chain->layout->frame_style == FRAMES_ON_HEAP) {
        /* generator.throw() links a generator that is not running, without its callers. */
        const struct py_code *code = stack->frames[stack->depth - 1].code;
        return !(code && code->is_generator && root->flags & COPY_SUSPENDED);
    }
    if (!is_shim(root) && !(root->flags & COPY_IS_ENTRY))
        return is_without_root_shim(chain);
    /* Code that runs while a frame is torn down may sleep for long, above that frame's place. */
    return chain->snapshot->flags & SNAPSHOT_IN_SYSCALL || reaches_stack_base(chain);
}

/* A corrupt chain that loops fills the snapshot. If it does, its last frame came up before. */
static bool has_cycle(const struct chain *chain)
{
    for (size_t i = 0; i + 1 < chain->count; i++)
        if (chain->copies[i].address == chain->copies[chain->count - 1].address)
            return true;
    return false;
}

/* A page that is not resident holds an outer frame, which was linked long ago. Next to the top, an
 * unreadable frame is more likely a stale pointer. */
static bool is_cut_credibly(const struct chain *chain, const struct py_stack *stack)
{
    if (chain->snapshot->flags & SNAPSHOT_TRUNCATED)
        return !has_cycle(chain);
    return stack->depth > (chain->layout->frame_style == FRAMES_ON_HEAP ? 0 : 1) && !stack->unknown;
}

static enum py_verdict judge(const struct chain *chain, const struct py_stack *stack)
{
    const struct snapshot *snapshot = chain->snapshot;
    /* Of a polled stack, the outer part was confirmed by itself. */
    if (stack->is_changing && !(snapshot->flags & SNAPSHOT_POLLED && stack->depth))
        return PY_STACK_TORN;
    if (!is_cut(snapshot) && (!chain->count || reaches_root(chain, stack)))
        return PY_STACK_WHOLE;
    /* A thread may hang under generator.throw(); the part that is linked is worth showing. */
    if (!is_cut(snapshot))
        return activity_is_sleep(snapshot->activity) && stack->depth ? PY_STACK_BROKEN
                                                                     : PY_STACK_TORN;
    if (!is_cut_credibly(chain, stack))
        return PY_STACK_TORN;
    return snapshot->flags & SNAPSHOT_TRUNCATED ? PY_STACK_TRUNCATED : PY_STACK_BROKEN;
}

/* 3.11 pops a frame before it moves on to the caller, which is then certainly the top. */
static void skip_returned_frame(struct chain *chain)
{
    if (chain->count > 1 && chain->copies->flags & COPY_POPPED &&
        !(chain->copies->flags & COPY_IS_ENTRY)) {
        chain->copies++;
        chain->count--;
    }
}

/* Its frames are linked by what they await, so how they lie says nothing. */
static enum py_verdict collect_suspended(struct py_stack *stack, const struct chain *chain)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct py_frame frame = stack->frames[i];
        if (!is_sound(frame.copy, frame.code, chain->layout->frame_style != FRAMES_ON_HEAP))
            return PY_STACK_TORN;
        if (is_shim(frame.copy) || is_being_set_up(frame.copy, frame.code))
            continue;
        stack->frames[stack->depth++] = frame;
        stack->unknown += !frame.code;
    }
    if (chain->snapshot->flags & SNAPSHOT_BROKEN)
        return PY_STACK_BROKEN;
    return chain->snapshot->flags & SNAPSHOT_TRUNCATED ? PY_STACK_TRUNCATED : PY_STACK_WHOLE;
}

static enum py_verdict collect_running(struct py_stack *stack, const struct chain *chain)
{
    stack->is_changing =
        collect(stack, chain) || chain->snapshot->flags & SNAPSHOT_CHANGING ||
        (chain->layout->frame_style == FRAMES_BY_CFRAME && !joins_outer_call(chain));
    return judge(chain, stack);
}

void py_stack_unwind(struct py_stack *stack, struct code_cache *cache,
                     const struct code_context *context)
{
    const struct snapshot *snapshot = context->snapshot;
    struct chain chain = {snapshot, &context->runtime->layout.walk, snapshot_frames(snapshot),
                          snapshot->frame_count};
    stack->depth = stack->unknown = 0;
    skip_returned_frame(&chain);
    for (size_t i = 0; i < chain.count; i++)
        stack->frames[i] = (struct py_frame){.copy = &chain.copies[i]};
    code_cache_resolve(cache, context, stack->frames, chain.count);
    stack->is_changing = false;
    stack->verdict =
        (snapshot->flags & SNAPSHOT_OF_TASK ? collect_suspended : collect_running)(stack, &chain);
    if (stack->verdict == PY_STACK_TORN)
        stack->depth = stack->unknown = 0;
}
