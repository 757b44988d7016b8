#include "unwind/running_task.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/util.h"
#include "proc/copied.h"
#include "unwind/frame_values.h"
#include "unwind/task_names.h"

/* One RANGE_TASK. */
struct task_range {
    uint64_t address;
    const struct copied_task *copied; /* NULL when there is none, or it was taken back */
    size_t size;                      /* of the bytes that follow that */
};

static struct task_range next_range(struct cursor *ranges)
{
    const struct copied_range *range = snapshot_next_range(ranges);
    while (range && range->kind == RANGE_COPIED_VALUE)
        range = snapshot_next_range(ranges);
    if (!range || range->kind != RANGE_TASK || range->size < sizeof(struct copied_task))
        return (struct task_range){0};
    const struct copied_task *copied = range_bytes(range);
    return (struct task_range){range->address, copied->value.outcome < VALUE_UNSET ? copied : NULL,
                               range->size - sizeof(*copied)};
}

static char *text_of(const struct task_range *range)
{
    return copied_value_text(&range->copied->value, range->copied + 1, range->size);
}

/* From 3.12 a default name is kept as its number. */
static char *name_of(const struct task_range *range)
{
    AUTO_FREE char *text = text_of(range);
    bool is_number = range->copied->value.outcome == VALUE_NUMBER;
    return is_number ? xasprintf(DEFAULT_TASK_PREFIX "%s", text) : TAKE(text);
}

static const struct py_frame *find_root(const struct py_stack *stack, uint64_t address)
{
    const struct py_frame *end = end_of_own_frames(stack);
    for (const struct py_frame *frame = stack->frames; frame < end; frame++)
        if (frame->copy->address == address)
            return frame->code ? frame : NULL;
    return NULL;
}

/* From 3.14, a coroutine that is being entered has a stray caller for an instant, as if it had
 * switched to a greenlet. */
static bool is_entering_task(const struct py_stack *stack)
{
    const struct py_code *innermost = stack->depth ? stack->frames[0].code : NULL;
    return py_code_is(innermost, "_run", "asyncio/events.py") ||
           py_code_is(innermost, "run", "asyncio/runners.py");
}

/* Nothing ties polled frames to the moment at which the task was read, unless one is its own. */
static bool may_be_elsewhere(const struct snapshot *snapshot, const struct py_stack *stack)
{
    return !(snapshot->flags & SNAPSHOT_POLLED) && !is_entering_task(stack) &&
           end_of_own_frames(stack) == stack->frames + stack->depth;
}

void task_texts_deinit(struct task_texts *texts)
{
    free(texts->name);
    free(texts->coroutine);
    *texts = (struct task_texts){0};
}

struct running_task running_task_find(const struct snapshot *snapshot, const struct py_stack *stack,
                                      struct task_texts *texts)
{
    task_texts_deinit(texts);
    struct cursor ranges = snapshot_ranges(snapshot);
    struct task_range name = next_range(&ranges), coroutine = next_range(&ranges);
    if (!name.copied)
        return (struct running_task){0};
    const struct py_frame *root = find_root(stack, name.copied->root);
    if (!root && !(coroutine.copied && may_be_elsewhere(snapshot, stack)))
        return (struct running_task){0};
    *texts = (struct task_texts){name_of(&name), root ? NULL : text_of(&coroutine)};
    return (struct running_task){name.address, texts->name,
                                 root ? root->code->qualname : texts->coroutine, root,
                                 !root || name.copied->is_nested};
}

static bool is_default(const struct task_range *name)
{
    const struct copied_value *value = &name->copied->value;
    return value->outcome == VALUE_NUMBER ||
           (value->width == 1 &&
            task_name_is_default((const char *)(name->copied + 1), name->size));
}

static uint64_t hash_range(const struct task_range *range)
{
    return range->copied ? hash_bytes(range->copied, sizeof(*range->copied) + range->size) : 0;
}

uint64_t running_task_hash(const struct snapshot *snapshot)
{
    struct cursor ranges = snapshot_ranges(snapshot);
    struct task_range name = next_range(&ranges), coroutine = next_range(&ranges);
    if (!name.copied)
        return 0;
    uint64_t hash = is_default(&name) ? hash_bytes(&name.copied->root, sizeof(name.copied->root))
                                      : hash_range(&name);
    return hash * GOLDEN_RATIO + hash_range(&coroutine);
}
