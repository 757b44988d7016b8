/* Leads from an asyncio future to the frames of the task that awaits it.
 *
 * A thread that works for a task has none of that task's frames. The task cannot move for as long
 * as it names the future as what it waits for, which is checked again after each value. */
#pragma once

#include "walk_lookup.h"

/* Each task has a span of depths, below that of the task that led to it. */
#define AWAITED_FRAMES_MOST 256
#define TASKS_MOST 4

/* Of the last callback, which is that of whatever waits. A future starts with its loop, its first
 * callback and that one's context, and then has a list of further such pairs. */
WALK_INLINE __u64 walk_callback_slot(struct walk *walk)
{
    const struct object_layout *layout = &walk->layout.object;
    __u64 first = walk->run.object + layout->payload + WORD_SIZE;
    __u64 list = walk_word(walk, first + 2 * WORD_SIZE);
    __u64 count = list ? walk_size_of(walk, list) : 0; /* a read that fails is slow */
    if (!count)
        return first;
    __u64 items = walk_word(walk, list + layout->list_items);
    return walk_word(walk, items + (count - 1) * WORD_SIZE) + layout->tuple_items;
}

/* No header has a task's layout. In every release its coroutine follows the future. */
WALK_INLINE bool walk_search_task(struct walk *walk, __u64 task)
{
    struct program_run *run = &walk->run;
    __u64 type = walk_word(walk, task + walk->layout.object_type);
    __u64 size = walk_word(walk, type + walk->layout.type.basic_size);
    size = size < sizeof(run->words) ? size : sizeof(run->words);
    PIN_VALUE(size);
    __builtin_memset(run->words, 0, sizeof(run->words));
    if (size > sizeof(run->words) || !walk_read(walk, run->words, size, task))
        return false;
    for (__u64 i = 0; i < TASK_WORDS - 1; i++) {
        if (run->words[i] == run->object) {
            run->future_slot = task + i * WORD_SIZE;
            return true;
        }
    }
    return false;
}

/* Takes in hand the task that has `future_slot`, if a coroutine follows that. */
WALK_INLINE void walk_enter_task(struct walk *walk, __u64 future)
{
    struct program_run *run = &walk->run;
    __u64 coroutine = walk_word(walk, run->future_slot + WORD_SIZE);
    run->future = future;
    run->type = walk_word(walk, coroutine + walk->layout.object_type);
    run->type_flags = 0;
    run->coroutine_type = run->type;
    if (walk_type_name(walk) != NAME_OF_COROUTINE)
        return;
    __u64 span = run->depth ? run->depth / AWAITED_FRAMES_MOST - 1 : TASKS_MOST - 1;
    /* One that waits for no future may be running, unless this is the thread of its loop. */
    run->coroutine = future || !run->depth ? coroutine : 0;
    run->depth = span * AWAITED_FRAMES_MOST;
    run->task = 0;
}

/* The callback is the task's own wake-up: a method in C from 3.10, and before that a wrapper. */
WALK_INLINE void walk_awaiter_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __u64 callback = run->depth ? 0 : walk_word(walk, walk_callback_slot(walk));
    __u64 owner = walk->layout.object.payload + (walk->layout.version >= 310 ? WORD_SIZE : 0);
    run->stage = STAGE_RULE;
    if (callback && walk_search_task(walk, walk_word(walk, callback + owner))) {
        walk_enter_task(walk, run->object);
        run->matches = run->coroutine ? 0 : run->matches;
    }
}

WALK_INLINE void walk_task_begin(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->task = !run->depth || run->depth > AWAITED_FRAMES_MOST ? run->object : 0;
    run->task_rule = run->rule;
    run->task_words_tried = 0;
    run->stage = STAGE_RULE;
}

/* Tries one word of `task`. */
WALK_INLINE void walk_task_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    run->future_slot = run->task + run->task_hint % TASK_WORDS * WORD_SIZE;
    walk_enter_task(walk, walk_word(walk, run->future_slot));
    if (run->task)
        run->task_hint++;
    if (++run->task_words_tried == TASK_WORDS)
        run->task = 0;
}

#define AWAITING_SPAN 128
#define AWAITING_WORD(walk, offset) WORD_AT((const __u8 *)(walk)->run.words, offset, AWAITING_SPAN)

/* Of the frame in `words`. What it awaits is on top of its value stack, or from 3.15 just below. */
WALK_INLINE __u64 walk_awaited(struct walk *walk)
{
    const struct walk_layout *layout = &walk->layout;
    __u64 top = AWAITING_WORD(walk, layout->coroutine.stack_top);
    if (layout->version == 310)
        top = AWAITING_WORD(walk, layout->coroutine.stack_first) + (__u32)top * WORD_SIZE;
    else if (layout->version > 310 && layout->version < 314)
        top = walk->run.frame + layout->frame_locals + (__u32)top * WORD_SIZE;
    return walk_reference(walk, top - (layout->version >= 315 ? 2 : 1) * WORD_SIZE);
}

/* Turns to the frame of `coroutine`, from the outermost inwards. False when no rule starts there.
 * Leaves in `type` that of what it awaits. */
WALK_INLINE bool walk_awaiter_step(struct walk *walk)
{
    struct program_run *run = &walk->run;
    __u64 frame = run->coroutine + walk->layout.coroutine.frame;
    run->frame = walk->layout.frame_style == FRAMES_ON_HEAP ? walk_word(walk, frame) : frame;
    run->coroutine = run->type = run->type_flags = 0;
    if (!walk_read(walk, run->words, (walk->layout.coroutine.stack_top + WORD_SIZE) % AWAITING_SPAN,
                   run->frame))
        return false;
    run->code = AWAITING_WORD(walk, walk->layout.frame_code) & ~(__u64)walk->layout.reference_tags;
    __u64 next = walk_awaited(walk);
    run->type = walk_word(walk, next + walk->layout.object_type);
    if ((++run->depth + 1) % AWAITED_FRAMES_MOST && run->type == run->coroutine_type)
        run->coroutine = next;
    run->awaiting = (struct frame_copy){.code = run->code};
    walk_recall_code(walk, &run->awaiting);
    run->identity = run->awaiting.identity;
    return !run->identity || run->awaiting.flags & COPY_IS_SITE;
}

/* After a task's last coroutine. An awaitable of another kind, as from Cython, may hide frames. */
WALK_INLINE bool walk_task_is_seen_whole(struct walk *walk)
{
    __u64 name = walk->run.type ? walk_type_name(walk) : 0;
    return name == NAME_IN_ASYNCIO || name == NAME_OF_GENERATOR || name == NAME_OF_ASYNC_STEP;
}

WALK_INLINE bool walk_awaiter_stood_still(struct walk *walk)
{
    return !walk->run.depth || walk_word(walk, walk->run.future_slot) == walk->run.future;
}
